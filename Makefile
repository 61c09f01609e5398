# Builds livemv with PGXS, into build/<major version>/. See docs/contributing.md.

OPT ?= -O2 -g -flto=auto

# These get what they need by themselves, so they must work before PostgreSQL is installed.
TASKS = demo test test-versions soak bench lint format dist
ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
export OPT
.PHONY: $(TASKS)
.NOTPARALLEL:

demo:
	@scripts/packages build
	@scripts/demo
test:
	@scripts/packages build test
	@scripts/test $(ARGS)
test-versions:
	@scripts/packages build test
	@scripts/versions -- $(ARGS)
soak:
	@scripts/packages build test soak
	@scripts/soak $(ARGS)
bench:
	@scripts/packages build test
	@scripts/bench $(ARGS)
lint:
	@scripts/packages build test lint
	@scripts/lint $(ARGS)
format:
	@scripts/packages lint
	@scripts/lint --fix
dist:
	@scripts/dist

# Any other goal that is named beside one of them.
$(filter-out $(TASKS),$(MAKECMDGOALS)): FORCE
	@$(MAKE) --no-print-directory $@
FORCE:
else

PG_CONFIG ?= pg_config
ifeq ($(wildcard $(shell $(PG_CONFIG) --includedir-server)/postgres.h),)
$(error PostgreSQL's server headers are missing: install them, or set PG_CONFIG)
endif

VERSION_OF_LIVEMV := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" livemv.control)
PG_MAJOR := $(shell $(PG_CONFIG) --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
BUILD := build/$(PG_MAJOR)

SOURCES := $(sort $(shell find src -name '*.cpp'))
# A build that is not optimized is for testing, and takes a third of the time in batches.
ifeq ($(filter -O0,$(OPT)),)
UNITS := src
OBJECTS := $(SOURCES:src/%.cpp=$(BUILD)/%.o)
else
UNITS := $(BUILD)
BATCH_FLAGS := -Wno-subobject-linkage
OBJECTS := $(patsubst %.cpp,%.o,$(shell $(or $(PYTHON),python3) scripts/batches.py $(BUILD)/batches $(SOURCES)))
endif
SCRIPT_PARTS := $(sort $(wildcard sql/install/*.sql))
PRECOMPILED := $(BUILD)/precompiled/server.hpp

EXTENSION = livemv
MODULES = $(BUILD)/livemv
DATA = $(wildcard sql/livemv--*--*.sql)
DATA_built = $(BUILD)/livemv--$(VERSION_OF_LIVEMV).sql
override with_llvm := no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A server from conda-forge names the compiler of the machine that built it.
ifeq ($(shell command -v $(firstword $(CXX))),)
CXX = g++
endif

LIVEMV_CPPFLAGS = -Isrc -isystem $(includedir_server) -idirafter src/pg/compat \
	$(patsubst -I%,-isystem %,$(filter -I/% -D_GNU_SOURCE,$(CPPFLAGS))) \
	-DLIVEMV_VERSION='"$(VERSION_OF_LIVEMV)"'
# Before 16 the server leaves PGDLLEXPORT empty, which hidden visibility would make useless.
ifeq ($(PG_MAJOR),15)
LIVEMV_CPPFLAGS += -DPGDLLEXPORT='__attribute__((visibility("default")))'
endif
# The server's inline functions rely on -fwrapv and -fno-strict-aliasing. GCC's SLP vectorizer
# copies a Row through the stack, which stalls every call that passes one.
LIVEMV_CXXFLAGS = -std=c++20 -fPIC -fno-exceptions -fno-rtti -fwrapv -fno-strict-aliasing \
	-fvisibility=hidden -fvisibility-inlines-hidden -fno-plt -fstack-protector-strong \
	-fno-tree-slp-vectorize \
	-Wall -Wextra -Wno-missing-field-initializers $(OPT)
# ccache, if it is installed, shares objects among checkouts and branches.
ifneq ($(shell command -v ccache),)
CCACHE ?= CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime \
	CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 CCACHE_COMPRESSLEVEL=-3 ccache
endif
COMPILE = $(CCACHE) $(CXX) $(if $(CCACHE),-fpch-preprocess) $(LIVEMV_CPPFLAGS) $(LIVEMV_CXXFLAGS) $(COPT)

# Writes $(1) to the target only if it differs, so that its dependents are rebuilt when it changes.
remember = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@

$(BUILD)/opt: FORCE
	$(call remember,$(OPT))
$(BUILD)/server: FORCE
	$(call remember,$(includedir_server) $(VERSION) $(VERSION_OF_LIVEMV))
$(BUILD)/parts: FORCE
	$(call remember,$(OBJECTS) $(SCRIPT_PARTS))

$(PRECOMPILED).gch: src/pg/server.hpp $(BUILD)/opt $(BUILD)/server
	@mkdir -p $(@D)
	@echo '#include "pg/server.hpp"' > $(PRECOMPILED)
	@echo "  CXX  $<"
	@$(COMPILE) -MMD -MP -MF $(PRECOMPILED).d -x c++-header -o $@ $(PRECOMPILED)

$(OBJECTS): $(BUILD)/%.o: $(UNITS)/%.cpp $(PRECOMPILED).gch
	@mkdir -p $(@D)
	@echo "  CXX  $<"
	@$(COMPILE) -include $(PRECOMPILED) -Winvalid-pch $(BATCH_FLAGS) -MMD -MP -c -o $@ $<

$(MODULES)$(DLSUFFIX): $(OBJECTS) $(BUILD)/parts
	@echo "  LINK $@"
	@$(CXX) -shared $(OPT) $(COPT) $(LDFLAGS) $(LDFLAGS_SL) -o $@ $(OBJECTS)

$(DATA_built): $(SCRIPT_PARTS) $(BUILD)/parts
	@cat $(SCRIPT_PARTS) > $@

-include $(OBJECTS:.o=.d) $(PRECOMPILED).d

# clang-tidy reads a header that its own release of clang precompiled, and skips the files that
# passed and have not changed.
CLANG_FOR_TIDY = $(dir $(realpath $(shell command -v clang-tidy)))clang++
TIDY_SOURCES = $(SOURCES) $(wildcard test/extension/*.cpp)
TIDY_FLAGS = $(LIVEMV_CPPFLAGS) $(filter-out $(OPT),$(LIVEMV_CXXFLAGS))
run_tidy = scripts/tidy $(1) -- $(TIDY_FLAGS) -include-pch $(BUILD)/tidy/server.pch -fno-caret-diagnostics

$(BUILD)/tidy/server.pch: src/pg/server.hpp $(BUILD)/server
	@mkdir -p $(@D)
	@$(CLANG_FOR_TIDY) $(TIDY_FLAGS) -fpch-instantiate-templates -x c++-header -o $@ $<

$(BUILD)/tidy/passed: $(TIDY_SOURCES) $(BUILD)/tidy/server.pch .clang-tidy scripts/tidy \
		$(shell find src -name '*.hpp')
	@touch $@.began
	@$(call run_tidy,$(if $(filter-out %.cpp,$?),$(TIDY_SOURCES),$?))
	@mv $@.began $@

tidy: $(BUILD)/tidy/$(if $(ONLY),server.pch,passed)
	@$(if $(ONLY),$(call run_tidy,$(ONLY)))

compile_commands.json: FORCE
	@scripts/compile-commands $(SOURCES) -- $(COMPILE) > $@

uninstall: uninstall-library
uninstall-library:
	rm -f '$(DESTDIR)$(pkglibdir)/livemv$(DLSUFFIX)'

clean: clean-build
clean-build:
	rm -rf build compile_commands.json

.PHONY: FORCE tidy uninstall-library clean-build
endif
