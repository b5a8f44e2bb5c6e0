"""An inspection as a page, tables and GeoJSON."""
