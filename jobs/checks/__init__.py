"""The checks, run by Great Expectations, and the column profiles that drift also uses."""
