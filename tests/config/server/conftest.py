from tests.support.web_server import web  # noqa: F401
