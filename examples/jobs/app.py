"""A Flask app with jobs of its own. From this folder:

flask jobhost db upgrade
flask jobhost user add admin --role admin
flask jobhost apply jobs.toml
gunicorn --workers 2 app:app

Then open http://127.0.0.1:8000/jobhost/jobs
"""

from flask import Flask
from flask_sqlalchemy import SQLAlchemy

from jobhost import Interrupted, Jobhost, Run

app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite:///shop.sqlite"
db = SQLAlchemy(app)
host = Jobhost(app, db)


def poll_orders(run: Run) -> None:
    run.log.info("No new orders.")


def close_books(run: Run) -> None:
    run.log.info("Closing the books as of %s.", run.scheduled_for.date())


@host.task(timeout=600, retries=2)
def report(run: Run) -> None:
    pages = run.args.get("pages", 20)
    for page in range(1, pages + 1):
        if run.stopping.wait(0.5):
            raise Interrupted
        run.log.info("Wrote page %s.", page)
        run.progress(page, pages)
    run.record("Pages", pages)


host.schedule(poll_orders).now().and_every(5).seconds()
host.schedule(close_books).and_then(report).every(1).months().on_the_first("monday").at("03:00")


@app.post("/reports")
def ask_for_a_report() -> tuple[str, int]:
    host.enqueue("report", {"pages": 5})
    db.session.commit()
    return "The report is on its way.", 202
