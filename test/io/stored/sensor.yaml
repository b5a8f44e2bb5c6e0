azimuth_span_deg: 120
min_elevation_deg: -12.5
max_elevation_deg: 12.5
min_range_m: 0.5
max_range_m: 150
wire_range_m: 25
