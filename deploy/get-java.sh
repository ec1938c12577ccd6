#!/bin/sh
# Makes sure that the job in a Python environment has Java 17 or later: get-java.sh ENVIRONMENT
# If there is none, it installs one and links ENVIRONMENT/java to it, which is where the job looks first.
set -eu
environment=$(cd "$1" && pwd)

is_usable() {
  version=$("$1" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
  [ "${version:-0}" -ge 17 ]
}
has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# Prints nothing but the folders in which the new Java may be.
install() {
  for conda in micromamba mamba conda; do
    if has $conda; then # needs no root, and changes nothing outside the environment
      $conda create --quiet --yes --prefix "$environment/conda" --override-channels --channel conda-forge openjdk=21 >&2
      echo "$environment/conda/lib/jvm"
      return
    fi
  done
  if has brew; then
    brew install openjdk@21 >&2
    printf '%s\n' "$(brew --prefix openjdk@21)/libexec/openjdk.jdk/Contents/Home" "$(brew --prefix openjdk@21)/libexec"
  elif has apt-get; then
    as_root apt-get update -qq >&2
    # Not default-jre-headless, which is Java 11 on Ubuntu 22.04.
    package=$(apt-cache search --names-only '^openjdk-(17|21|25)-jre-headless$' | sort | sed 's/ .*//;q')
    as_root apt-get install -qq --yes --no-install-recommends "$package" >&2
    printf '%s\n' /usr/lib/jvm/*
  elif has dnf; then
    as_root dnf install --quiet --assumeyes java-21-openjdk-headless >&2
    printf '%s\n' /usr/lib/jvm/*
  fi
}

is_usable "$environment/java/bin/java" && exit
rm -f "$environment/java"
is_usable "${JAVA_HOME:+$JAVA_HOME/bin/}java" && exit

echo "Spark needs Java 17 or later, and there is none. Installing it, which may ask for your password." >&2
install | while read -r home; do
  if [ ! -e "$environment/java" ] && is_usable "$home/bin/java"; then ln -s "$home" "$environment/java"; fi
done
if [ ! -e "$environment/java" ]; then
  echo "Java could not be installed with conda, Homebrew, apt or dnf. Install Java 17 or later, and set JAVA_HOME." >&2
  exit 2
fi
