"""The fluent builder. Each step is a class that has only the methods which may come next."""

from collections.abc import Callable
from datetime import datetime, time
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, Self, TypeVar

from jobhost.jobs.schedules.schedule import SECONDS_IN, Nth, Weekday
from jobhost.problems import Misconfigured

Next = TypeVar("Next", bound="Step")


class WrongChain(Misconfigured, AttributeError):
    pass


class Draft(Protocol):
    """The job that a chain describes."""

    name: str
    last_step: "Step | None"

    def set(self, **schedule_fields: Any) -> None: ...

    def follow_with(self, step: Callable[..., object] | str) -> None: ...


class Step:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        draft.last_step = self

    def _to(self, step: type[Next], **fields: Any) -> Next:
        self._draft.set(**fields)
        return step(self._draft)

    def _refuse(self, fault: str) -> NoReturn:
        choices = ", ".join(f"{name}()" for name in dir(self) if not name.startswith("_"))
        raise WrongChain(f"The schedule of {self._draft.name} {fault}. What can come next: {choices}.")

    if not TYPE_CHECKING:  # Or a type checker would take any name for a method.

        def __getattr__(self, name):
            self._refuse(f"cannot have {name}() at this point")


def check_finished(step: Step) -> None:
    if not isinstance(step, Finished):
        step._refuse("is unfinished")


class Chainable(Step):
    def and_then(self, step: Callable[..., object] | str) -> Self:
        """After a success, run this function or the job of this name. The chain stops at a step that fails."""
        self._draft.follow_with(step)
        return self


class Finished(Chainable):
    def working_days_only(self) -> Self:
        """Skip the days that the job's `calendar` does not work on."""
        return self._to(type(self), working_days_only=True)


class Start(Chainable):
    def now(self) -> "Once":
        """Once at each start of the installation."""
        return self._to(Once, after_start=0)

    def once_in(self, count: int) -> "Span[Once]":
        """Once, so long after each start of the installation."""
        return Span(self._draft, count, "after_start", Once)

    def once_at(self, moment: datetime | str) -> "Once":
        """Once ever. A moment without an offset is in the job's zone."""
        return self._to(Once, at=moment)

    def every(self, count: int) -> "Every":
        return Every(self._draft, count)

    def cron(self, expression: str) -> "Repeating":
        """Five fields, or six with seconds first."""
        return self._to(Repeating, cron=expression)


class Once(Finished):
    def and_every(self, count: int) -> "Every":
        return Every(self._draft, count)


class Span(Step, Generic[Next]):
    def __init__(self, draft: Draft, count: int, field: str, following: type[Next]) -> None:
        super().__init__(draft)
        self._count, self._field, self._following = count, field, following

    def seconds(self) -> Next:
        return self._in("seconds")

    def minutes(self) -> Next:
        return self._in("minutes")

    def hours(self) -> Next:
        return self._in("hours")

    def days(self) -> Next:
        return self._in("days")

    def weeks(self) -> Next:
        return self._in("weeks")

    def _in(self, unit: str) -> Next:
        if not isinstance(self._count, int | float):
            self._refuse(f"needs a number of {unit}, not {self._count!r}")
        return self._to(self._following, **{self._field: self._count * SECONDS_IN[unit]})


class Every(Step):
    def __init__(self, draft: Draft, count: int) -> None:
        super().__init__(draft)
        self._count = count

    def seconds(self) -> "Repeating":
        return self._to(Repeating, every=self._count, unit="seconds")

    def minutes(self) -> "Repeating":
        return self._to(Repeating, every=self._count, unit="minutes")

    def hours(self) -> "Hourly":
        return self._to(Hourly, every=self._count, unit="hours")

    def days(self) -> "Daily":
        return self._to(Daily, every=self._count, unit="days")

    def weekdays(self) -> "Daily":
        """Monday to Friday."""
        return self._to(Daily, every=self._count, unit="weekdays")

    def weeks(self) -> "Weekly":
        return self._to(Weekly, every=self._count, unit="weeks")

    def months(self) -> "Monthly":
        return self._to(Monthly, every=self._count, unit="months")


class Repeating(Finished):
    def between(self, first: time | str, last: time | str) -> "Repeating":
        """Only at these times of day, both included. They may span midnight."""
        return self._to(Repeating, between=(first, last))

    def except_on(self, weekday: Weekday, *more: Weekday) -> "Repeating":
        return self._to(Repeating, except_on=(weekday, *more))

    def starting_at(self, moment: datetime | str) -> "Repeating":
        return self._to(Repeating, starts_at=moment)

    def delay_for(self, count: int) -> "Span[Repeating]":
        """Start so long after this schedule is first deployed."""
        return Span(self._draft, count, "delay", Repeating)


class Hourly(Repeating):
    def at(self, minute: int) -> Repeating:
        return self._to(Repeating, minute=minute)


class Daily(Repeating):
    def at(self, time_of_day: time | str, *more: time | str) -> Repeating:
        return self._to(Repeating, times=(time_of_day, *more))


class Weekly(Daily):
    def on(self, weekday: Weekday, *more: Weekday) -> Daily:
        return self._to(Daily, on=(weekday, *more))


class Monthly(Daily):
    def on(self, day: int) -> Daily:
        """A day that a month lacks means its last."""
        return self._to(Daily, day=day)

    def on_the_last_day(self) -> Daily:
        return self._to(Daily, day="last")

    def on_the_first(self, weekday: Weekday) -> Daily:
        return self._on_the("first", weekday)

    def on_the_second(self, weekday: Weekday) -> Daily:
        return self._on_the("second", weekday)

    def on_the_third(self, weekday: Weekday) -> Daily:
        return self._on_the("third", weekday)

    def on_the_fourth(self, weekday: Weekday) -> Daily:
        return self._on_the("fourth", weekday)

    def on_the_last(self, weekday: Weekday) -> Daily:
        return self._on_the("last", weekday)

    def _on_the(self, nth: Nth, weekday: Weekday) -> Daily:
        return self._to(Daily, nth=nth, on=(weekday,))
