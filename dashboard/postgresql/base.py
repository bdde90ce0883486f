from typing import Any

from django.db.backends.postgresql import base
from psycopg import OperationalError
from psycopg_pool import ConnectionPool


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: Any) -> Any:
        """One dead connection has the whole pool checked.

        CONN_HEALTH_CHECKS finds them one by one and sleeps longer after each, until the request times out.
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
