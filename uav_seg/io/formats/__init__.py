"""A module for each format of cloud but LAS."""
