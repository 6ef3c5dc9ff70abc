"""Apache Kafka's jars, fetched once by Maven into the user's cache folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from turnlog.schemas.errors import TurnlogError

KAFKA_VERSION = "4.4.0"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>turnlog</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId>
      <version>2.25.3</version>
    </dependency>
  </dependencies>
</project>
"""


class MissingProgramError(TurnlogError):
    """Java or Maven is not installed."""


def java_command() -> list[str]:
    """`java`, with Kafka on its class path."""
    java = _program("java", "Java 17 or later")
    return [java, "-cp", str(_jars() / "*")]


def _program(name: str, title: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise MissingProgramError(f"the local broker needs {title}, and `{name}` is not on PATH")
    return path


def _jars() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "turnlog"
    jars = cache / f"kafka-{KAFKA_VERSION}"
    if not jars.is_dir():
        maven = _program("mvn", "Maven to fetch Apache Kafka")
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "kafka.lock"):
            if not jars.is_dir():
                _fetch(maven, jars)
    return jars


def _fetch(maven: str, jars: Path) -> None:
    """The folder appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        Path(scratch, "pom.xml").write_text(_POM)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
        run = subprocess.run(
            [maven, "-q", "-B", *goal], cwd=scratch, capture_output=True, text=True
        )
        if run.returncode:
            cause = (run.stdout + run.stderr).strip()[:600]
            raise TurnlogError(f"Maven could not fetch Apache Kafka {KAFKA_VERSION}: {cause}")
        Path(scratch, "lib").rename(jars)
