"""Alembic migrations. They live in the package so that an installed Jobhost can apply them."""
