"""The part of Django's settings that concerns only the admin."""

from datetime import timedelta

ADMIN_APPS = ["unfold.apps.BasicAppConfig", "config.admin.apps.MailwardAdminConfig", "axes"]
ADMIN_MIDDLEWARE = ["config.admin.time_zone.use_viewers_zone", "axes.middleware.AxesMiddleware"]

UNFOLD = {
    "SITE_TITLE": "Mailward",
    "SITE_HEADER": "Mailward",
    "SITE_SYMBOL": "mail",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/mailward/icon.svg"}],
    "SHOW_HISTORY": False,
    "SHOW_VIEW_ON_SITE": False,
    "STYLES": ["/static/mailward/admin.css", "/static/mailward/mail.css"],
    "SCRIPTS": [
        "config.admin.time_zone.script_url",
        "/static/mailward/admin.js",
        "/static/mailward/forms.js",
        "/static/mailward/accessibility.js",
    ],
    "SIDEBAR": {"navigation": "config.admin.navigation.sidebar"},
    "DASHBOARD_CALLBACK": "config.admin.dashboard.context",
    "COLORS": {
        "primary": {
            "50": "#eef2ff",
            "100": "#e0e7ff",
            "200": "#c7d2fe",
            "300": "#a5b4fc",
            "400": "#818cf8",
            "500": "#6366f1",
            "600": "#4f46e5",
            "700": "#4338ca",
            "800": "#3730a3",
            "900": "#312e81",
            "950": "#1e1b4b",
        }
    },
}
LOGIN_URL = "/admin/login/"
LOGIN_REDIRECT_URL = "/admin/"
CSRF_FAILURE_VIEW = "integrations.admin.interrupted.csrf_failure"
FORMAT_MODULE_PATH = "config.formats"

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
# Failed logins count for each pair of user name and IP address, so a stranger cannot lock an admin out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "config.client_address.client_address"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False
AXES_LOCKOUT_TEMPLATE = "mailward/locked_out.html"
