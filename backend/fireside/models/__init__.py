"""Finding, checking, downloading and converting model files."""
