"""Business dates: calendars, placeholders and their patterns."""
