from pathlib import Path

from pydantic import PositiveInt

from jobhost.settings.general import CommaSeparated, GeneralSettings


class DataJobSettings(GeneralSettings):
    scripts_dir: Path | None = None
    command_env: CommaSeparated[str] = []
    """Variables, or patterns such as AWS_*, that commands inherit beyond the harmless ones."""
    workbook_limit_mb: PositiveInt = 100
    """The largest sheet, unpacked, that an import reads. It is held whole in memory."""

    @property
    def scripts_folder(self) -> Path:
        return (self.scripts_dir or self.home / "scripts").expanduser().resolve()
