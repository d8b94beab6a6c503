# Builds, tests and installs lockd. docs/development.md describes the targets.
VERSION := 1.0.0
ABI := 1

OUT := build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
REDIS_SERVER ?= redis-server

DAEMON_MODULES := libevent libevent_openssl openssl hiredis uuid inih liburiparser libsystemd jansson libxxhash
LOCKCTL_MODULES := jansson
TEST_MODULES := $(DAEMON_MODULES) check
libs = $(shell $(PKG_CONFIG) --libs $1) -lm

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wundef -Wvla -Wwrite-strings -Wpointer-arith
MODULE_FLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(DAEMON_MODULES)))
SOURCE_FLAGS := -std=c11 -D_GNU_SOURCE -DLOCKD_VERSION='"$(VERSION)"' -I. -Ibuild/generated $(MODULE_FLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) -pthread $(CPPFLAGS) $(CFLAGS) $(VARIANT)
LINK = $(CC) -pthread $(CFLAGS) $(VARIANT) -Wl,--as-needed $(LDFLAGS) -o $@

sources = $(sort $(wildcard $(foreach folder,$1,$(folder)/*.c $(folder)/*/*.c $(folder)/*/*/*.c)))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$1)
PROTO := $(call objects,$(call sources,proto))
DAEMON := $(call objects,$(filter-out daemon/main.c,$(call sources,conf daemon)))
LIBRARY := $(call objects,$(call sources,client/lib))
LOCKCTL := $(call objects,$(call sources,client/lockctl))
SUPPORT := $(call objects,$(filter-out %_test.c tests/support/main.c,$(call sources,tests/support tests/unit tests/e2e)))
SCRIPTS := $(patsubst daemon/redis/%.lua,build/generated/%.inc,$(wildcard daemon/redis/lua/*.lua))
TOOLS := $(foreach tool,demo bench torture,$(if $(call sources,tests/$(tool)),$(OUT)/$(tool)))
EXAMPLES := $(patsubst client/%.c,$(OUT)/%,$(wildcard client/examples/*.c))
ALL_TESTS := $(basename $(wildcard tests/e2e/*_test.c tests/unit/*_test.c))
TESTS := $(addprefix $(OUT)/,$(if $T,$(filter $(foreach name,$T,%/$(name) %/$(name)_test),$(ALL_TESTS)),$(ALL_TESTS)))
PROGRAMS := $(if $(wildcard daemon/main.c),$(OUT)/lockd) $(if $(wildcard client/lockctl/main.c),$(OUT)/lockctl)
STATIC := $(if $(LIBRARY),$(OUT)/liblockd.a)

.PHONY: all clean test run-tests demo bench torture
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules --no-print-directory
Q := $(if $V,,@)
STEP = @mkdir -p $(@D) $(if $V,,&& echo "  $@")

all: $(PROGRAMS) $(if $(LIBRARY),$(STATIC) $(OUT)/liblockd.so $(OUT)/lockd.pc) $(PROTO) $(DAEMON)

clean:
	rm -rf build

# Compiling

$(OUT)/obj/%.o: %.c | $(SCRIPTS)
	$(STEP)
	$Q$(COMPILE) $(OBJECT_FLAGS) -MMD -MP -c -o $@ $<
$(PROTO) $(LIBRARY): OBJECT_FLAGS := -fPIC -fno-semantic-interposition
-include $(patsubst %.o,%.d,$(call objects,$(call sources,proto conf daemon client tests)))

build/generated/%.inc: daemon/redis/%.lua
	$(STEP)
	$Qod -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

# The programs and the library

$(OUT)/lockd: $(OUT)/obj/daemon/main.o $(DAEMON) $(PROTO)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(DAEMON_MODULES))

$(OUT)/lockctl: $(LOCKCTL) $(LIBRARY) $(PROTO)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(LOCKCTL_MODULES))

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
%.a:
	$(STEP)
	$Qrm -f $@ && $(AR) qcs $@ $^

# pkg_config INCLUDEDIR,LIBDIR
pkg_config = printf '%s\n' 'includedir=$1' 'libdir=$2' '' 'Name: lockd' \
	'Description: Client library for the lockd distributed-lock daemon' 'Version: $(VERSION)' \
	'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -llockd' 'Libs.private: -pthread'

$(OUT)/lockd.pc: Makefile
	$(STEP)
	$Q$(call pkg_config,$(CURDIR)/client/lib,$(abspath $(OUT))) >$@

# Tests

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_MAIN := $(OUT)/obj/tests/support/main.o
CLIENT_SIDE := $(OUT)/obj/support.a $(STATIC) $(OUT)/obj/proto.a

$(OUT)/tests/unit/%: $(OUT)/obj/tests/unit/%.o $(TEST_MAIN) $(OUT)/obj/support.a $(STATIC) $(OUT)/obj/daemon.a
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(TEST_MODULES))

$(OUT)/tests/e2e/%: $(OUT)/obj/tests/e2e/%.o $(TEST_MAIN) $(CLIENT_SIDE) | $(PROGRAMS) $(EXAMPLES)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(TEST_MODULES))

$(TOOLS): $$(call objects,$$(call sources,tests/$$(@F))) $(CLIENT_SIDE) | $(PROGRAMS)
	$(STEP)
	$Q$(LINK) $^ $(call libs,$(TEST_MODULES))

$(OUT)/examples/%: client/examples/%.c $(STATIC)
	$(STEP)
	$Q$(COMPILE) -Iclient/lib $(LDFLAGS) -o $@ $^

WITH_PROGRAMS := LOCKD_BIN_DIR='$(abspath $(OUT))' REDIS_SERVER='$(REDIS_SERVER)'

test:
	@$(MAKE) OUT=build/sanitized VARIANT='$(SANITIZE)' run-tests

run-tests: $(TESTS) $(if $(filter-out torture%,$T),,$(TOOLS))
	@$(WITH_PROGRAMS) tests/run.sh $(TESTS)

demo bench torture:
	@$(MAKE) $(OUT)/$@
	@$(WITH_PROGRAMS) $(OUT)/$@ $(ARGS)
