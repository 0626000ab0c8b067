"""How closely long rollouts of a rule resemble recordings."""
