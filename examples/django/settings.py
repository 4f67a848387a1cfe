"""A Django project that owns Outhook's schema, on SQLite or PostgreSQL.

pip install django dj-database-url 'psycopg[binary]'
export DATABASE_URL=postgres://... OUTHOOK_DATABASE_URL=postgres://...
outhook migrate --print-sql --grant-to outhook > shop/migrations/outhook.sql  # on SQLite, with no --grant-to
python3 -m django migrate --settings settings
python3 -m django test --settings settings
"""

import dj_database_url

INSTALLED_APPS = ["shop"]
DATABASES = {"default": dj_database_url.config()}
