# The Java library, its tests, and the Java programs in tests/ and client/examples/. The top Makefile includes this.

JAVA_LIBRARY := $(wildcard client/java/src/main/java/lockd/*.java)
JAVA_PROGRAMS := $(wildcard client/examples/*.java tests/*/*.java)
JAVAC := javac -J-XX:TieredStopAtLevel=1 --release 17 -encoding UTF-8
JAVA_TEST := $(if $(filter java java_test,$(or $T,java)),$(OUT)/tests/java_test)

.PHONY: java java-bench java-packages java-lint-packages lint-java

java: java-packages
	+@$(MAKE) -s build/lockd.jar && echo build/lockd.jar

java-packages java-lint-packages:
	@.ci/packages $(@:-packages=)
test: java-packages
lint: java-lint-packages

build/lockd.jar: client/java/pom.xml debian/changelog $(JAVA_LIBRARY)
	$(STEP)
	@grep -qx '  <version>$(VERSION)</version>' $< || { echo "$< must have the version $(VERSION) too." >&2; exit 1; }
	$Qrm -rf build/java/jar
	$Qenv -u LOCKD_BIN_DIR client/java/mvn.sh '$(CURDIR)/build/java/repository' --quiet -f client/java \
		-Dlockd.target='$(CURDIR)/build/java/jar' package
	$Qcp build/java/jar/lockd-$(VERSION).jar $@

build/java/programs.jar: $(JAVA_PROGRAMS) build/lockd.jar
	$(STEP)
	$Qrm -rf build/java/programs
	$Q$(JAVAC) -cp build/lockd.jar -d build/java/programs $(JAVA_PROGRAMS)
	$Qjar cf $@ -C build/java/programs .

$(OUT)/drivers/java: client/java/rules.mk | build/java/programs.jar
	$(STEP)
	$Qprintf '%s\n' '#!/bin/sh' 'exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData \
		-cp build/lockd.jar:build/java/programs.jar Driver' >$@
	$Qchmod +x $@

$(OUT)/tests/e2e/conformance_test: | $(OUT)/drivers/java
$(OUT)/tests/e2e/examples_test: | build/java/programs.jar

bench: java-bench
java-bench: java-packages
	+@$(MAKE) -s build/java/programs.jar

$(OUT)/tests/java_test: tests/java/run.sh | $(PROGRAMS) build/java/programs.jar
	$(STEP)
	$Qcp $< $@

TESTS := $(JAVA_TEST) $(TESTS)
run-tests: $(JAVA_TEST)

JAVA_FILES = $(filter %.java,$(FILES))
JAVA_WARNINGS := -Xlint:all -Xdoclint:all,-missing -Werror
JUNIT := /usr/share/java/junit-jupiter-api.jar:/usr/share/java/apiguardian-api.jar

# The compiler needs all the sources, whichever of them F= names.
lint-all: lint-java
lint-java:
	$Q$(if $(JAVA_FILES),checkstyle -c client/java/checkstyle.xml $(JAVA_FILES))
	$Q$(if $(JAVA_FILES),$(JAVAC) $(JAVA_WARNINGS) -cp $(JUNIT) -d build/java/lint \
		$(JAVA_LIBRARY) $(JAVA_PROGRAMS) $(wildcard client/java/src/test/java/lockd/*.java))
