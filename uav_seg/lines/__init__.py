"""One model of a survey's power lines, for maps, missions and reports: supports, measured wires and implied ones."""
