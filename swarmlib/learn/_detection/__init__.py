"""The detection of sick fish: features, networks and alarms."""
