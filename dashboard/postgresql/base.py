"""The database wrapper. Django loads a backend's `DatabaseWrapper` from the module of this name."""

from typing import Any

from django.db import Error
from django.db.backends.postgresql import base
from psycopg import OperationalError
from psycopg_pool import ConnectionPool

# A process frozen inside a transaction would keep its sessions' rows locked past its lease.
SET_IDLE_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '4s'"


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: Any) -> Any:
        """Get a connection. If it is dead, check the whole pool at once.

        CONN_HEALTH_CHECKS would find dead connections one by one and sleep longer after each, until the
        request timed out.
        """
        connection = super().get_new_connection(conn_params)
        if pool := self.pool:
            try:
                ConnectionPool.check_connection(connection)
            except OperationalError:
                pool.putconn(connection)
                pool.check()
                return super().get_new_connection(conn_params)
        return connection

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        """Each transaction sets its own time-out: PgBouncer refuses start-up options, and shares sessions."""
        super().set_autocommit(autocommit, *args, **kwargs)
        if not autocommit:
            try:
                with self.wrap_database_errors:
                    self.connection.execute(SET_IDLE_TIMEOUT)
            except Error:
                self.close()  # `atomic` has not been entered, so nothing else would end this transaction.
                raise
