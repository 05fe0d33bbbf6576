"""Jobs in code. From the folder above this one:

export JOBHOST_MODULES=examples.reports
jobhost db upgrade
jobhost apply examples/reports.toml
jobhost serve
"""

from jobhost import Interrupted, Jobhost, Run, send_mail


def poll_orders(run: Run) -> None:
    run.log.info("No new orders.")


def close_books(run: Run) -> None:
    run.log.info("Closing the books as of %s.", run.scheduled_for.date())


def report(run: Run) -> None:
    pages = run.args.get("pages", 20)
    for page in range(1, pages + 1):
        if run.stopping.wait(0.5):
            raise Interrupted
        run.log.info("Wrote page %s.", page)
        run.progress(page, pages)
    run.record("Pages", pages)
    send_mail(to="owner@example.com", sender="reports@example.com", subject="Your report", text=f"{pages} pages.")


def register(host: Jobhost) -> None:
    host.task(report, timeout=600, retries=2)
    host.schedule(poll_orders).now().and_every(5).seconds()
    host.schedule(close_books).and_then(report).every(1).months().on_the_first("monday").at("03:00")
