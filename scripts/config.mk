# Where things go and how they are compiled, for each flavour of the build.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

ifneq ($(filter 3.% 4.0 4.1,$(MAKE_VERSION)),)
$(error this needs GNU make 4.2 or later, which on a Mac is Homebrew's gmake)
endif

BUILD   ?= build
PREFIX  ?= /usr/local
LIBDIR  ?= $(PREFIX)/lib
DEPS    ?= $(BUILD)/deps
FLAVOUR := plain
SYSTEM  := $(shell uname -s)
OBJCOPY ?= objcopy
CFLAGS  ?= -O2 -g

override DEPS := $(abspath $(DEPS))

VERSION := $(shell sed -n 's/^.define GW_VERSION  *"\(.*\)".*/\1/p' host/include/gangway/core.h)

# The interface only ever grows, so the number in SONAME does not follow the version.
ifeq ($(SYSTEM),Darwin)
SHARED      := libgangway.dylib
SONAME      := libgangway.0.dylib
SHARED_LINK := -dynamiclib -install_name @rpath/$(SONAME)
HIDE_NAMES   = -Wl,-exported_symbol,'_gw_*'
HOST_TRIM   := -Wl,-dead_strip
else
SHARED      := libgangway.so
SONAME      := libgangway.so.0
SHARED_LINK := -shared -Wl,-soname,$(SONAME),--version-script=scripts/exports.map
HIDE_NAMES   = && $(OBJCOPY) --wildcard --keep-global-symbol='gw_*' $@
HOST_TRIM    = $(RELEASE_LINK)
OWN_CALLS   := -fno-semantic-interposition
endif

# With ARCH, zig builds the bridge for that machine. Only the command line sets it, since the name
# is a common one in the environment.
ARCH := $(if $(filter Darwin,$(SYSTEM)),x86_64)
ZIG  := $(DEPS)/bin/zig
ifneq ($(ARCH),)
BRIDGE_CC := $(ZIG) cc -target $(ARCH)-linux-musl
export ZIG ARCH
endif

# $(call deps-folder,KIND,COMPILER): named after all that goes into it, so it is never stale.
DEPS_RECIPE := scripts/deps.sh scripts/fetch.sh $(sort $(wildcard scripts/patches/*/*.patch))
deps-folder  = $(DEPS)/$1-$(firstword $(shell echo '$2' | cat - $(DEPS_RECIPE) | cksum))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla $(if $(WERROR),-Werror)
POSIX    := -std=c11 -D_XOPEN_SOURCE=700 -D_DEFAULT_SOURCE $(if $(filter Darwin,$(SYSTEM)),-D_DARWIN_C_SOURCE)

ifeq ($(FLAVOUR),plain)
OUT            := $(BUILD)
BRIDGE_DEPS    := $(call deps-folder,bridge,$(BRIDGE_CC))
HOST_DEPS      := $(call deps-folder,host,$(CC))
RELEASE        := -pthread -fstack-protector-strong -ffunction-sections -fdata-sections
RELEASE_LINK   := -Wl,--gc-sections,-z,relro,-z,now,-z,noexecstack
BRIDGE_CFLAGS  := -O2 -g -fPIE -fno-asynchronous-unwind-tables $(RELEASE)
BRIDGE_LDFLAGS := -static-pie $(RELEASE_LINK) $(if $(SYMBOLS),,-s)
HOST_CFLAGS    := -fPIC $(OWN_CALLS) $(RELEASE) $(CFLAGS)
HOST_LDFLAGS   := $(HOST_TRIM) $(LDFLAGS)
else ifeq ($(FLAVOUR),sanitize)
OUT            := $(BUILD)/sanitize
BRIDGE_DEPS    := $(call deps-folder,sanitize,$(CC))
HOST_DEPS      := $(BRIDGE_DEPS)
BRIDGE_CFLAGS  := -O1 -g -fPIC -pthread -fno-omit-frame-pointer \
                  -fsanitize=address,undefined -fno-sanitize-recover=all
# As two shared libraries, gcc's runtimes would send UBSan's reports to stderr, whatever we ask.
BRIDGE_LDFLAGS := $(if $(findstring clang,$(CC)),,-static-libasan -static-libubsan)
HOST_CFLAGS    := $(BRIDGE_CFLAGS)
HOST_LDFLAGS   := $(BRIDGE_LDFLAGS)
RUNTIME        := $(OUT)/obj/sanitizer.o
else ifeq ($(FLAVOUR),fuzz)
# Only our own code guides the fuzzer, so the sanitized flavour's libraries will do.
OUT            := $(BUILD)/fuzz
BRIDGE_DEPS    := $(call deps-folder,sanitize,$(CC))
HOST_DEPS      := $(BRIDGE_DEPS)
BRIDGE_CFLAGS  := -O1 -g -fPIC -pthread -fno-omit-frame-pointer \
                  -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
HOST_CFLAGS    := $(BRIDGE_CFLAGS)
OUR_CC         := clang
else
$(error FLAVOUR is plain, sanitize or fuzz, not $(FLAVOUR))
endif

OBJ    := $(OUT)/obj
BRIDGE := $(OUT)/gangway-bridge

# The bridge includes nothing of the host's, so it is told the version.
BRIDGE_CPPFLAGS := -std=c11 -D_GNU_SOURCE -DGW_VERSION='"$(VERSION)"' \
                   -I. -Ihost/include -isystem $(BRIDGE_DEPS)/include
BRIDGE_LIBS     := $(patsubst %,$(BRIDGE_DEPS)/lib/lib%.a,websockets uv zstd) -lm
HOST_CPPFLAGS   := $(POSIX) -I. -Ihost/include -isystem $(HOST_DEPS)/include $(CPPFLAGS)
HOST_ZSTD       := $(HOST_DEPS)/lib/libzstd.a
HOST_LIBS       := -lcurl -lm -ldl $(if $(filter Darwin,$(SYSTEM)),-liconv) $(LDLIBS)
COMMAND_LIBS    := -lmicrohttpd

# $(call step,VERB,WHAT) opens a recipe: one line of progress, and a folder for the target.
# V=1 shows the commands as well.
Q    := $(if $V,,@)
step  = @printf '  %-7s %s\n' '$1' '$2'; mkdir -p $(@D)

# $(call also-in,FOLDER): another build, in a folder of its own.
also-in = $(MAKE) BUILD='$(BUILD)/$1' DEPS='$(DEPS)'

# $(call setting,VARIABLE): a file that is rewritten when the variable's value changes. What depends
# on it is rebuilt after a change of flags, or after a source file is removed.
setting = $(OBJ)/settings/$1$(if $(call same,$(file <$(OBJ)/settings/$1),$($1)),,$(call save,$1))
same    = $(and $(findstring $(strip $1),$(strip $2)),$(findstring $(strip $2),$(strip $1)))
save    = $(shell mkdir -p $(OBJ)/settings)$(file >$(OBJ)/settings/$1,$($1))

# After `make clean` in the same run.
$(OBJ)/settings/%:
	$(call save,$*)
.PRECIOUS: $(OBJ)/settings/%
