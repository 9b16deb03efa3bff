"""The ``dissensus`` command, a file per subcommand."""
