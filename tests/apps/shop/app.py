"""A user's app, with its own pages, sign-in, CSRF protection, error pages and migrations."""

import os

from flask import Flask, abort, render_template_string, request
from flask_login import LoginManager, UserMixin, current_user, login_required, login_user
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
from flask_wtf import CSRFProtect

from jobhost import Jobhost, send_mail

app = Flask(__name__)
app.config.update(SECRET_KEY="shop", SQLALCHEMY_DATABASE_URI=os.environ["SHOP_DATABASE"], MAX_CONTENT_LENGTH=1000)
db = SQLAlchemy(app)


def authorize():
    return "admin" if current_user.is_authenticated else login.unauthorized()


host = Jobhost(app, db, authorize=authorize if os.environ.get("SHOP_SIGN_IN") else None)

Migrate(app, db)
CSRFProtect(app)
login = LoginManager(app)
login.login_view = "sign_in"


class Order(db.Model):
    id = db.Column(db.Integer, primary_key=True)


class User(UserMixin):
    id = "1"


login.user_loader(lambda _: User())


@app.get("/")
def index():
    return render_template_string("Welcome")


@app.get("/login")
def sign_in():
    login_user(User())
    return "Signed in"


@app.get("/account")
@login_required
def account():
    return "Your account"


@app.get("/order")
def order():
    db.session.add(Order())
    send_mail(to=request.args["to"], sender="shop@example.com", subject="Thanks", text="It is on its way.")
    db.session.flush()
    if "declined" in request.args:
        db.session.rollback()
        abort(409)
    db.session.commit()
    return str(Order.query.count())


@app.errorhandler(404)
def not_found(_error):
    return "The shop has no such page", 404
