from typing import Self

from pydantic import SecretStr, model_validator

from jobhost.settings.general import GeneralSettings


class BrokerSettings(GeneralSettings):
    redis_url: SecretStr | None = None
    amqp_url: SecretStr | None = None
    trial_redis_url: SecretStr | None = None
    trial_amqp_url: SecretStr | None = None

    @model_validator(mode="after")
    def _keep_a_trial_off_real_queues(self) -> Self:
        if self.trial:
            self.redis_url, self.amqp_url = self.trial_redis_url, self.trial_amqp_url
        return self
