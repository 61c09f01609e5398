"""psql, whose cases are scripts."""

import subprocess

from cases import REPORT, run

QUERY = REPORT % 2
SCRIPTS = {
    "plain": QUERY,
    "described": f"SELECT 0.25; {QUERY} \\gdesc",
    "prepared": f"PREPARE report(int) AS {REPORT % '$1'};"
                + "".join(f"EXECUTE report({shop % 4});" for shop in range(8)),
    "fetch_count": f"\\set FETCH_COUNT 5\n{QUERY}",
    "scroll": f"""BEGIN; DECLARE c SCROLL CURSOR FOR {QUERY};
        FETCH 3 c; FETCH LAST c; FETCH BACKWARD 4 c; FETCH ABSOLUTE 2 c;""",
    "held": f"DECLARE c CURSOR WITH HOLD FOR {QUERY}; FETCH 2 c; FETCH ALL c;",
    "copy": f"COPY ({QUERY}) TO STDOUT (FORMAT csv, HEADER)",
}


def observe(script, options):
    return subprocess.run(["psql", "-X", "-v", "ON_ERROR_STOP=1", f"options='{options}'"],
                          input=script, text=True, stdout=subprocess.PIPE, check=True).stdout


run(SCRIPTS, observe)
