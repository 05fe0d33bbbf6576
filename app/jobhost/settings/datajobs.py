from jobhost.settings.general import GeneralSettings


class DataJobSettings(GeneralSettings):
    pass
