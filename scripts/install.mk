# Installing, and the files of a release.

.PHONY: install uninstall dist bridge-for-x86_64 bridge-for-aarch64

BINDIR     ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
DATADIR    ?= $(PREFIX)/share
MANDIR     ?= $(DATADIR)/man
BASHDIR    ?= $(DATADIR)/bash-completion/completions
ZSHDIR     ?= $(DATADIR)/zsh/site-functions
DOCDIR     ?= $(DATADIR)/doc/gangway

# What the pkg-config file calls the prefix. Outside /usr it also tells programs where the shared
# library is, so that they run without ldconfig or LD_LIBRARY_PATH.
PC_PREFIX ?= $(PREFIX)
PC_RPATH  := -Wl,-rpath,$${libdir}
in-prefix  = $(patsubst $(PREFIX)/%,$${prefix}/%,$1)

define PC_FILE
prefix=$(PC_PREFIX)
libdir=$(call in-prefix,$(LIBDIR))
includedir=$(call in-prefix,$(INCLUDEDIR))

Name: Gangway
Description: Drive coding agents and commands in a sandbox
Version: $(VERSION)
Cflags: -I$${includedir}
Libs: -L$${libdir} $(if $(filter /usr,$(PREFIX)),,$(PC_RPATH) )-lgangway
Libs.private: $(strip $(HOST_LIBS)) -pthread
endef

# $(call put,MODE,FILES,FOLDER), and $(call put-output,COMMAND,FOLDER,NAME).
put        = install -d '$(DESTDIR)$3' && install -m $1 $2 '$(DESTDIR)$3'
put-output = install -d '$(DESTDIR)$2' && $1 >'$(DESTDIR)$2/$3' && chmod 644 '$(DESTDIR)$2/$3'

# A bridge that was given, or cross-built, may not run here.
NATIVE_BRIDGE := $(if $(ARCH),,$(filter $(BUILD)/gangway-bridge,$(BRIDGE)))

install: export PC_TEXT = $(PC_FILE)
install: all
	@printf '  %-7s %s\n' INSTALL '$(DESTDIR)$(PREFIX)'
	$Q $(call put,755,$(OUT)/gangway $(NATIVE_BRIDGE),$(BINDIR))
	$Q $(call put,644,$(OUT)/libgangway.a $(OUT)/$(SONAME),$(LIBDIR))
	$Q ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/$(SHARED)'
	$Q $(call put,644,host/include/gangway.h,$(INCLUDEDIR))
	$Q $(call put,644,host/include/gangway/*.h,$(INCLUDEDIR)/gangway)
	$Q $(call put,644,LICENSE THIRD-PARTY-NOTICES README.md,$(DOCDIR))
	$Q $(call put,644,docs/README.md,$(DOCDIR)/docs)
	$Q for part in docs/*/; do $(call put,644,$$part/*,$(DOCDIR)/'$$part') || exit; done
	$Q $(call put,644,host/examples/*.c,$(DOCDIR)/examples)
	$Q $(call put-output,printf '%s\n' "$$PC_TEXT",$(LIBDIR)/pkgconfig,gangway.pc)
	$Q $(call put-output,$(OUT)/gangway completion bash,$(BASHDIR),gangway)
	$Q $(call put-output,$(OUT)/gangway completion zsh,$(ZSHDIR),_gangway)
	$Q scripts/manual.sh '$(DESTDIR)$(MANDIR)' $(OUT)/gangway $(NATIVE_BRIDGE)

# DOCDIR may be a folder that holds other things too.
uninstall:
	$Q rm -f '$(DESTDIR)$(BINDIR)'/gangway '$(DESTDIR)$(BINDIR)'/gangway-bridge \
		'$(DESTDIR)$(LIBDIR)'/libgangway.* '$(DESTDIR)$(LIBDIR)'/pkgconfig/gangway.pc \
		'$(DESTDIR)$(INCLUDEDIR)'/gangway.h \
		'$(DESTDIR)$(BASHDIR)'/gangway '$(DESTDIR)$(ZSHDIR)'/_gangway \
		'$(DESTDIR)$(MANDIR)'/man[138]/gangway.[138] '$(DESTDIR)$(MANDIR)'/man[138]/gangway-*.[138]
	$Q for page in '$(DESTDIR)$(MANDIR)'/man3/gw_*.3; do \
		! grep -qs '^\.so man3/gangway-' "$$page" || rm "$$page"; done
	$Q rm -rf '$(DESTDIR)$(INCLUDEDIR)/gangway'
	$Q for file in LICENSE THIRD-PARTY-NOTICES README.md \
		docs/README.md docs/*/* host/examples/*.c; do \
		rm -f '$(DESTDIR)$(DOCDIR)'/"$${file#host/}"; done
	$Q for folder in docs/*/ docs examples ''; do \
		rmdir '$(DESTDIR)$(DOCDIR)'/$$folder 2>/dev/null || true; done

bridge-for-x86_64 bridge-for-aarch64: bridge-for-%: $(ZIG)
	+$Q $(call also-in,$*) ARCH=$* bridge

OTHER_ARCH := $(if $(filter aarch64,$(or $(ARCH),$(shell uname -m))),x86_64,aarch64)

# The packages carry a second bridge, so the same objects are linked again, in a folder of their own.
dist: all bridge-for-$(OTHER_ARCH)
	$Q scripts/packages.sh dist
	+$Q MAKE='$(MAKE)' scripts/dist.sh $(VERSION) $(OUT)/dist $(BRIDGE) \
		$(BUILD)/$(OTHER_ARCH)/gangway-bridge OUT=$(OUT)/packaged OBJ=$(OBJ)
