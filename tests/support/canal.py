"""Events in the shape of Canal's flat JSON."""

import time


def event(kind, data=None, old=None, *, table="shop.error_code", types=None, sql=""):
    database, name = table.split(".")
    at = int(time.time() * 1000)
    return {
        "id": 7,
        "database": database,
        "table": name,
        "pkNames": list(data[0])[:1] if data else None,
        "isDdl": kind not in ("INSERT", "UPDATE", "DELETE"),
        "type": kind,
        "es": at,
        "ts": at,
        "sql": sql,
        "gtid": "",
        "sqlType": data and dict.fromkeys(data[0], 12),
        "mysqlType": types or (data and dict.fromkeys(data[0], "varchar(80)")),
        "data": data,
        "old": old,
    }


def row(code, text):
    return {"ErrorCode": code, "Msg": text}
