# Builds, tests and installs lockd. docs/development.md describes the targets.
VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)
ABI := 1

# A build folder, and the flags that set it apart. Tests and fuzzers have their own.
OUT := build
VARIANT :=
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
export REDIS_SERVER ?= redis-server

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system

DAEMON_MODULES := libevent libevent_openssl openssl hiredis uuid inih liburiparser libsystemd jansson libxxhash
LOCKCTL_MODULES := jansson
TEST_MODULES := $(DAEMON_MODULES) check
UNIT_MODULES := $(TEST_MODULES) lua5.1
libs = $(shell $(PKG_CONFIG) --libs $1) -lm

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wundef -Wvla -Wwrite-strings -Wpointer-arith
MODULE_FLAGS := $(patsubst -I%,-isystem %,$(shell exec 2>/dev/null; \
	$(PKG_CONFIG) --cflags $(DAEMON_MODULES); $(PKG_CONFIG) --cflags lua5.1 || true))
SOURCE_FLAGS := -std=c11 -D_GNU_SOURCE -DLOCKD_VERSION='"$(VERSION)"' -I. -Ibuild/generated $(MODULE_FLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) -pthread $(CPPFLAGS) $(CFLAGS) $(VARIANT)
LINK = $(CC) -pthread $(CFLAGS) $(VARIANT) -Wl,--as-needed $(LDFLAGS) -o $@

sources = $(sort $(wildcard $(foreach folder,$1,$(folder)/*.c $(folder)/*/*.c $(folder)/*/*/*.c)))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$1)
PROTO := $(call objects,$(call sources,proto util))
DAEMON := $(call objects,$(filter-out daemon/main.c,$(call sources,conf daemon)))
LIBRARY := $(call objects,$(call sources,client/lib))
LOCKCTL := $(call objects,$(call sources,client/lockctl))
SUPPORT := $(call objects,$(filter-out %_test.c tests/support/main.c,$(call sources,tests/support tests/e2e tests/fuzz)))
UNIT_SUPPORT := $(call objects,$(filter-out %_test.c,$(call sources,tests/unit)))
SCRIPTS := $(patsubst daemon/redis/%.lua,build/generated/%.inc,$(wildcard daemon/redis/lua/*.lua))
TOOLS := $(OUT)/demo $(OUT)/bench $(OUT)/torture
EXAMPLES := $(patsubst client/%.c,$(OUT)/%,$(wildcard client/examples/*.c))
ALL_TESTS := $(basename $(wildcard tests/e2e/*_test.c tests/unit/*_test.c))
TESTS := $(addprefix $(OUT)/,$(if $T,$(filter $(foreach name,$T,%/$(name) %/$(name)_test),$(ALL_TESTS)),$(ALL_TESTS)))
PROGRAMS := $(OUT)/lockd $(OUT)/lockctl
STATIC := $(OUT)/liblockd.a

.PHONY: all clean libraries test run-tests demo bench torture soak fuzz test-install test-systemd lint lint-all \
	format install uninstall deb
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules --no-print-directory
Q := $(if $V,,@)
STEP = @mkdir -p $(@D) $(if $V,,&& echo "  $@")

all: $(PROGRAMS) $(STATIC) $(OUT)/liblockd.so $(OUT)/lockd.pc

clean:
	rm -rf build

# Compiling

libraries:
	@$(PKG_CONFIG) --print-errors --short-errors --exists $(DAEMON_MODULES) || \
		{ echo "To install what the build needs, run: .ci/packages build" >&2; exit 1; }

$(OUT)/obj/%.o: %.c debian/changelog | libraries $(SCRIPTS)
	$(STEP)
	$Q$(COMPILE) $(OBJECT_FLAGS) -MMD -MP -c -o $@ $<
$(PROTO) $(LIBRARY): OBJECT_FLAGS := -fPIC -fno-semantic-interposition
-include $(patsubst %.o,%.d,$(call objects,$(call sources,proto util conf daemon client tests)))

# A line "--include FILE" stands for that file. Comments on lines of their own are left out.
build/generated/%.inc: daemon/redis/%.lua $(wildcard daemon/redis/lua/*.lua)
	$(STEP)
	$Qawk '$$1 == "--include" { while ((getline line <("$(<D)/" $$2)) > 0) print line; next } 1' $< | \
		grep -v '^ *--' | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' >$@

# The programs and the library

$(OUT)/lockd: $(OUT)/obj/daemon/main.o $(DAEMON) $(PROTO)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(DAEMON_MODULES))

# Symbols are bound once at the start, not again in each process that `lockctl run` forks.
$(OUT)/lockctl: $(LOCKCTL) $(LIBRARY) $(PROTO)
	$(STEP)
	$Q$(LINK) -Wl,-z,now $^ $(call libs,$(LOCKCTL_MODULES))

# One object in which only lockd_* is global, so that nothing else can clash with a program's own names.
$(OUT)/obj/liblockd.o: $(LIBRARY) $(PROTO)
	$Q$(LD) -r -o $@ $^
	$Q$(OBJCOPY) --wildcard --keep-global-symbol='lockd_*' $@

$(OUT)/liblockd.so.$(ABI): $(OUT)/obj/liblockd.o
	$(STEP)
	$Q$(LINK) -shared -Wl,-soname,$(@F) $^

$(OUT)/liblockd.so: $(OUT)/liblockd.so.$(ABI)
	$Qln -sf $(<F) $@

$(OUT)/liblockd.a: $(OUT)/obj/liblockd.o
$(OUT)/obj/daemon.a: $(DAEMON) $(PROTO)
$(OUT)/obj/proto.a: $(PROTO)
$(OUT)/obj/support.a: $(SUPPORT)
$(OUT)/obj/unit.a: $(UNIT_SUPPORT)
%.a:
	$(STEP)
	$Qrm -f $@ && $(AR) qcs $@ $^

# pkg_config INCLUDEDIR,LIBDIR
pkg_config = printf '%s\n' 'includedir=$1' 'libdir=$2' '' 'Name: lockd' \
	'Description: Client library for the lockd distributed-lock daemon' 'Version: $(VERSION)' \
	'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -llockd' 'Libs.private: -pthread'

$(OUT)/lockd.pc: debian/changelog
	$(STEP)
	$Q$(call pkg_config,$(CURDIR)/client/lib,$(abspath $(OUT))) >$@

# Tests

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_MAIN := $(OUT)/obj/tests/support/main.o
CLIENT_SIDE := $(OUT)/obj/support.a $(STATIC) $(OUT)/obj/proto.a
WALL_CLOCK := $(OUT)/wall_clock.so

# Redis loads it, so it has no sanitizers.
$(WALL_CLOCK): tests/preload/wall_clock.c tests/preload/wall_clock.h
	$(STEP)
	$Q$(filter-out $(VARIANT),$(COMPILE)) -fPIC -shared $(LDFLAGS) -o $@ $<

# The daemon as it was released with storage format 1, built by its own Makefile.
FORMAT_1_COMMIT := fb6907dd2fe975f056cd7ba45af11ff76b27028c
build/format-1/build/lockd:
	$(STEP)
	@git cat-file -e $(FORMAT_1_COMMIT) || \
		{ echo "This test needs the project's history. In a shallow clone, run: git fetch --unshallow" >&2; exit 1; }
	$Qgit archive $(FORMAT_1_COMMIT) | tar -xm -C build/format-1
	$Qenv -u MAKEFLAGS -u WERROR make -s -C build/format-1 CFLAGS=-O0 build/lockd >/dev/null

$(OUT)/lockd-format-1: build/format-1/build/lockd
	$(STEP)
	$Qcp $< $@

$(OUT)/tests/e2e/old_format_test: | $(OUT)/lockd-format-1

$(OUT)/tests/unit/%: $(OUT)/obj/tests/unit/%.o $(TEST_MAIN) $(OUT)/obj/unit.a $(OUT)/obj/support.a $(STATIC) \
		$(OUT)/obj/daemon.a
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(UNIT_MODULES))

$(OUT)/tests/e2e/%: $(OUT)/obj/tests/e2e/%.o $(TEST_MAIN) $(CLIENT_SIDE) | $(PROGRAMS) $(EXAMPLES) $(WALL_CLOCK)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(TEST_MODULES))

$(TOOLS): $$(call objects,$$(call sources,tests/$$(@F))) $(CLIENT_SIDE) | $(PROGRAMS) $(WALL_CLOCK)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(TEST_MODULES))

$(OUT)/examples/%: client/examples/%.c $(STATIC)
	$(STEP)
	$Q$(COMPILE) -Iclient/lib $(LDFLAGS) -o $@ $^

WITH_PROGRAMS := LOCKD_BIN_DIR='$(abspath $(OUT))'

# These targets install what they need, and only then read this file again to look for the libraries.
SUBMAKE = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

test:
	@.ci/packages build run test
	+@$(SUBMAKE) OUT=build/sanitized VARIANT='$(SANITIZE)' run-tests

run-tests: $(TESTS) $(if $(filter-out torture%,$T),,$(TOOLS))
	@$(WITH_PROGRAMS) tests/run.sh $(TESTS)

demo bench torture:
	@.ci/packages build run
	+@$(SUBMAKE) $(OUT)/$@
	@$(WITH_PROGRAMS) $(OUT)/$@ $(ARGS)

soak:
	@$(MAKE) torture ARGS='--soak 1200 $(ARGS)'

test-install: all
	+@tests/install.sh

test-systemd: deb
	@.ci/packages systemd run
	@tests/systemd/boot.sh build/deb

# Fuzzing

FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 600
FUZZ_OUT := build/fuzz

$(OUT)/%_fuzz: $(OUT)/obj/tests/fuzz/%_fuzz.o $(OUT)/obj/daemon.a
	$(STEP)
	$Q$(LINK) -fsanitize=fuzzer -Wl,--defsym=LLVMFuzzerTestOneInput=fuzz_$* $^ $(call libs,$(DAEMON_MODULES))

fuzz:
	@.ci/packages build fuzz
	+@$(SUBMAKE) CC=clang OUT=$(FUZZ_OUT) VARIANT='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(patsubst %,$(FUZZ_OUT)/%_fuzz,$(or $T,$(FUZZERS)))
	@set -e; for name in $(or $T,$(FUZZERS)); do \
		mkdir -p $(FUZZ_OUT)/corpus/$$name; \
		$(FUZZ_OUT)/$${name}_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=30 -max_len=20000 $(ARGS) \
			-artifact_prefix=tests/fuzz/corpus/$$name/ $(FUZZ_OUT)/corpus/$$name tests/fuzz/corpus/$$name; \
	done

# Lint

FILES = $(or $F,$(shell find proto util conf daemon client tests docs .ci debian -type f ! -path 'tests/fuzz/corpus/*'))
C_FILES = $(filter %.c %.h,$(FILES))
SHELL_FILES = $(filter %.sh %.bash .ci/% %.postinst %.postrm,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))

lint:
	@.ci/packages build run test lint
	+@$(SUBMAKE) lint-all

lint-all: $(SCRIPTS) $(DAEMON) $(LOCKCTL) $(LIBRARY) $(PROTO)
	clang-format --dry-run --Werror $(C_FILES) </dev/null
	.ci/includes $(C_FILES)
	.ci/calls $(DAEMON) $(PROTO) && .ci/calls $(LOCKCTL) $(LIBRARY)
	$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))
	$(if $(PYTHON_FILES),mypy --strict --cache-dir build/mypy $(PYTHON_FILES))
	printf '%s\n' $(filter %.c,$(FILES)) | xargs -r -P $$(nproc) -I{} \
		clang-tidy --quiet {} -- $(SOURCE_FLAGS) -Iclient/lib -fno-caret-diagnostics
	echo "lint: ok"
.SILENT: lint-all

format:
	@clang-format -i $(C_FILES)

include client/python/rules.mk
include client/java/rules.mk

# Installing

COMPLETIONS = $(DESTDIR)$(DATADIR)/bash-completion/completions
SYSUSERS = $(DESTDIR)$(PREFIX)/lib/sysusers.d/lockd.conf
DOCUMENTS = $(DESTDIR)$(DATADIR)/doc/lockd
REFRESH_LINKER = $(if $(DESTDIR),,[ "$$(id -u)" -ne 0 ] || PATH="$$PATH:/sbin" ldconfig)

install: all
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(PROGRAMS)
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)' client/lib/lockd.h
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(STATIC) $(OUT)/liblockd.so.$(ABI)
	ln -sf liblockd.so.$(ABI) '$(DESTDIR)$(LIBDIR)/liblockd.so'
	@$(call pkg_config,$(INCLUDEDIR),$(LIBDIR)) | install -Dm644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/lockd.pc'
	install -Dm644 -t '$(DESTDIR)$(UNITDIR)' conf/lockd.service conf/lockd.socket
	sed -i 's|=/usr/bin/|=$(BINDIR)/|' '$(DESTDIR)$(UNITDIR)/lockd.service'
	install -Dm644 conf/lockd.sysusers '$(SYSUSERS)'
	install -Dm644 client/lockctl/completion.bash '$(COMPLETIONS)/lockctl'
	ln -sf lockctl '$(COMPLETIONS)/lockd'
	install -Dm644 -t '$(DOCUMENTS)' lockd.conf.example README.md $(wildcard conf/*.yml)
	install -Dm644 -t '$(DOCUMENTS)/docs' $(filter-out %.sh,$(wildcard docs/*.*))
	install -Dm644 -t '$(DOCUMENTS)/examples' $(wildcard client/examples/*.*)
	docs/man.sh install '$(DESTDIR)$(DATADIR)/man' $(VERSION)
	$(REFRESH_LINKER)

uninstall:
	rm -f $(foreach file,$(BINDIR)/lockd $(BINDIR)/lockctl $(INCLUDEDIR)/lockd.h $(UNITDIR)/lockd.service \
		$(UNITDIR)/lockd.socket $(addprefix $(LIBDIR)/,liblockd.a liblockd.so liblockd.so.$(ABI) pkgconfig/lockd.pc), \
		'$(DESTDIR)$(file)') '$(SYSUSERS)' '$(COMPLETIONS)/lockctl' '$(COMPLETIONS)/lockd'
	rm -rf '$(DOCUMENTS)'
	docs/man.sh uninstall '$(DESTDIR)$(DATADIR)/man'
	$(REFRESH_LINKER)

# From a copy, since dpkg-buildpackage cleans the tree and writes beside it.
deb:
	@.ci/packages build deb
	rm -rf build/deb && mkdir -p build/deb/source
	cp -a Makefile *.md lockd.conf.example client conf daemon debian docs proto util build/deb/source
	cd build/deb/source && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	@ls build/deb/*.deb
