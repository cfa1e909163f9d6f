"""Files in, graphs out."""
