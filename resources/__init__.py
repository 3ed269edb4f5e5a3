"""Icons, the theme and templates."""
