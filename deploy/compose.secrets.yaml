# Takes the tokens from files in ./secrets, each named after its variable, and not from .env:
#   docker compose -f compose.yaml -f deploy/compose.secrets.yaml up --detach --build
# The whole directory is mounted, since a mount of one file would miss a file that replaces it.
x-secrets: &secrets
  volumes:
    - ./secrets:/run/secrets:ro
  environment:
    PIXIV_REFRESH_TOKEN_FILE: /run/secrets/PIXIV_REFRESH_TOKEN
    TELEPOST_TOKEN_FILE: /run/secrets/TELEPOST_TOKEN
    PIXIVFLOW_REFETCH_TOKEN_FILE: /run/secrets/PIXIVFLOW_REFETCH_TOKEN
    SCHEDULER_TRIGGER_TOKEN_FILE: /run/secrets/SCHEDULER_TRIGGER_TOKEN
    PIXRELAY_ADMIN_TOKEN_FILE: /run/secrets/PIXRELAY_ADMIN_TOKEN
    PIXRELAY_READ_TOKEN_FILE: /run/secrets/PIXRELAY_READ_TOKEN

services:
  scheduler: *secrets
  delivery: *secrets
