"""How the admin writes times. Django's own English formats would win over a setting."""

DATETIME_FORMAT = "j M Y, H:i T"
