"""What to do about a relay's refusal, for those that providers often give."""

import re

_ADVICE = {
    r"5\.7\.139|5\.7\.30\b|basic authentication": (
        "Microsoft 365 does not let this mailbox sign in so. Turn on Authenticated SMTP for it, and use ?auth=oauth."
    ),
    r"5\.7\.9\b|application-specific": "Gmail wants an app password or ?auth=oauth, and not the account's password.",
    r"invalid_grant": "The refresh token has expired or was revoked. Put a new one in JOBHOST_OAUTH_REFRESH_TOKEN.",
    r"invalid_client|unauthorized_client": "Check JOBHOST_OAUTH_CLIENT_ID and JOBHOST_OAUTH_CLIENT_SECRET.",
    r"refused the OAuth token": "Check that the token's scope allows SMTP, and that it is for the user in the URL.",
    r"refused the sign-in": (
        "Check the user and the password in JOBHOST_SMTP_URL, where / ? # and % must be percent-encoded. "
        "Many providers want a password that is made for SMTP, and not the account's own."
    ),
    r"^530\b|authentication (is )?required": "The relay wants a sign-in. Add user and password to JOBHOST_SMTP_URL.",
    r"same as authori[sz]|must equal authori[sz]|send ?as ?denied|5\.7\.60\b|not owned by": (
        "The relay lets this login send only as itself. Set JOBHOST_MAIL_FROM, and any JOBHOST_MAIL_RETURN_PATH, to it."
    ),
    r"not verified": "Verify the sender with the provider. In Amazon SES's sandbox, verify the recipient too.",
    r"relay(ing)? (access )?(denied|not permitted)|unable to relay": (
        "The relay does not pass on mail for this client. Sign in, or have it allow this machine."
    ),
    r"quota|throttl|rate[ -]?limit|frequency|too many|5\.4\.5|4\.3\.2": (
        "A limit was reached. If it is the account's, lower JOBHOST_MAIL_RATE or JOBHOST_MAIL_CONNECTIONS."
    ),
    r"5\.1\.1\b": "The relay works, but knows no such recipient.",
    r"^4\d\d": "The refusal is temporary. The outbox would try again later.",
    r"^Cannot connect": "Check the host and the port. Many networks block outgoing mail ports, above all 25.",
}


def explained(words: str) -> str:
    advice = next((text for sign, text in _ADVICE.items() if re.search(sign, words, re.IGNORECASE)), None)
    return f"{words}\n{advice}" if advice else words
