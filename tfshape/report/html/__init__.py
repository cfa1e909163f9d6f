"""The page that `infer --format html` writes."""
