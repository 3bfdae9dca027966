"""The `pixrelay` command: subcommands, embedded servers and the demo."""
