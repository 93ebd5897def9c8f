"""The routers that the application adds for the pages."""

from crossmode.web import example, pages, session

ROUTERS = [pages.router, session.router, example.router]
