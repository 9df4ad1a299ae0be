#!/usr/bin/env bash
# Installs a program for the tests into a directory of its own. Needs no root, and changes nothing else.
#
#   install.sh DIR conda  PACKAGE...
#   install.sh DIR debian PACKAGE...
set -euo pipefail
dir=$1 source=$2
shift 2
umask 022
rm -rf "$dir"

case $source in
conda)
	# Copies, not links into the package cache: a server may run as a user who cannot reach that.
	micromamba create --quiet --yes --always-copy --prefix "$dir" --override-channels --channel conda-forge "$@"
	;;
debian)
	apt_dir=$(mktemp -d)
	trap 'rm -rf "$apt_dir"' EXIT
	chmod 755 "$apt_dir"
	mkdir -p "$apt_dir/lists/partial" "$apt_dir/archives/partial" "$dir"
	apt=(apt-get -qq -o Debug::NoLocking=1 -o Dir::State::Lists="$apt_dir/lists" -o Dir::Cache="$apt_dir")
	"${apt[@]}" update
	# This fetches the packages and those of their dependencies that the system lacks.
	"${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@"
	for deb in "$apt_dir"/archives/*.deb; do
		dpkg-deb --extract "$deb" "$dir"
	done
	# Packages link to their own files by absolute paths, as Java does to its settings under /etc.
	find "$dir" -type l -lname '/*' | while read -r link; do
		target=$dir$(readlink "$link")
		[ ! -e "$target" ] || ln -sfn "$target" "$link"
	done
	;;
esac
chmod -R a+rX "$dir"
