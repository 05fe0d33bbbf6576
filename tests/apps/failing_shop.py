"""A user's app, with Jobhost inside, whose view fails in the middle of a transaction."""

import os

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import text

from jobhost import Jobhost

app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = os.environ["JOBHOST_DATABASE_URL"]
db = SQLAlchemy(app)
Jobhost(app, db)


@app.post("/orders/<int:number>")
def pay(number):
    db.session.execute(text("UPDATE jobhost_outbox SET paused = paused"))  # It holds SQLite's write lock from here on.
    raise LookupError(f"order {number} not found")
