"""What `pixrelay demo` puts around the real services: a Pixiv, a receiver and a config."""
