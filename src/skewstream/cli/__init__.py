"""The `skewstream` command, with one module per subcommand."""
