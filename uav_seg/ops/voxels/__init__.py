"""Points gathered into cells, at one size or several."""
