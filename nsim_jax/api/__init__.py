"""What users call. Labels and DataFrames stop here."""
