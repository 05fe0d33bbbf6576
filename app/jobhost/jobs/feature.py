"""The part of the extension that concerns jobs."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, TypeVar, Unpack, overload

from jobhost.host import Host
from jobhost.jobs import apply
from jobhost.jobs.catalog import Catalog, current_catalog
from jobhost.jobs.code import Code, Function, Options
from jobhost.jobs.python import PythonJob
from jobhost.jobs.runs import history, requests
from jobhost.jobs.runs.dispatcher import Dispatcher
from jobhost.jobs.runs.endings import Endings
from jobhost.jobs.scheduler import Scheduler
from jobhost.jobs.schedules.builder import Start
from jobhost.jobs.web import api, job_pages, run_pages
from jobhost.problems import Misconfigured
from jobhost.web import Site

AnyFunction = TypeVar("AnyFunction", bound=Function)


class Jobs:
    def __init__(self) -> None:
        self._code = Code(PythonJob)

    def install(self, host: Host, site: Site) -> Catalog:
        catalog = Catalog(host, self._code)
        endings = Endings(catalog)
        host.claims.append(endings.claims)
        host.start_checks.append(catalog.check_code)
        for service in (Dispatcher(catalog, endings), Scheduler(catalog)):
            host.add_service(service)
        host.housekeeping.chores.append(history.tidy)
        apply.add_section(host, "jobs", apply.job_section, order=100)
        site.add(api=api.for_one_app(), pages=[job_pages.pages, run_pages.pages], layout=job_pages.layout)
        return catalog

    @overload
    def task(self, function: AnyFunction, /, *, name: str | None = None, **options: Unpack[Options]) -> AnyFunction: ...

    @overload
    def task(
        self, /, *, name: str | None = None, **options: Unpack[Options]
    ) -> Callable[[AnyFunction], AnyFunction]: ...

    def task(self, function: Function | None = None, /, *, name: str | None = None, **options: Unpack[Options]) -> Any:
        """Make a function callable by name: by `enqueue`, or from a `python` job. It works as a decorator too."""

        def register(function: AnyFunction) -> AnyFunction:
            self._code.declare(function, name, options)
            return function

        return register if function is None else register(function)

    def schedule(self, function: Function, /, *, name: str | None = None, **options: Unpack[Options]) -> Start:
        """Begin a chain such as `.every(1).days().at("21:15")`."""
        declaration = self._code.declare(function, name, options)
        if declaration.last_step:
            raise Misconfigured(f"Two schedules are named {declaration.name}. Give one another `name=`.")
        return Start(declaration)

    def enqueue(self, job: str | Function, args: Mapping[str, Any] | None = None, at: datetime | None = None) -> None:
        """Queue a run, for now or for `at`, when `db.session` commits."""
        name = job if isinstance(job, str) else self._code.find(job) or getattr(job, "__name__", "")
        requests.enqueue(current_catalog(), name, args, at)
