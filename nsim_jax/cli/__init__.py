"""The `nsim` command: options in, text out."""
