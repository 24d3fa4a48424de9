"""An SMTP server that takes mail only after STARTTLS and a password, and keeps it in a maildir.

Usage: smtp.py PORT CERTIFICATE USER PASSWORD MAILDIR
"""

import asyncio
import ssl
import sys

from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


async def serve(port: str, certificate: str, user: str, password: str, maildir: str) -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)

    def check(
        _server: SMTP, _session: Session, _envelope: Envelope, _mechanism: str, given: LoginPassword
    ) -> AuthResult:
        return AuthResult(success=given == (user.encode(), password.encode()), handled=False)

    def connection() -> SMTP:
        return SMTP(
            Mailbox(maildir),
            hostname="localhost",
            tls_context=tls,
            require_starttls=True,
            authenticator=check,
            auth_required=True,
        )

    server = await asyncio.get_running_loop().create_server(connection, "127.0.0.1", int(port))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
