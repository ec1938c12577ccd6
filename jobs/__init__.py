"""The operations side: the command line, and one module per job."""
