"""Flight logic: what to fly now, by what the sensor has seen."""
