"""When a job runs: the schedule, its times, its words and its builder. Nothing here reads a clock or a database."""
