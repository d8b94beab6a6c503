#!/bin/sh
# Installs the Java library outside the checkout, and there runs the first Java example of the README and of its own
# page: install.sh jar|git FOLDER
set -eu
top=$PWD source=$1 folder=$2
version=$(sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)
unset LOCKD_BIN_DIR

maven() {
    "$top/client/java/mvn.sh" "$folder/repository" --quiet "$@" >&2
}

example() {
    awk '/^```/ && inside { exit } inside; /^```java/ { inside = 1 }' "$top/$1"
}

cd "$folder"
mkdir -p app/src/main/java
cat >app/src/main/java/App.java <<END
import java.time.*;
import lockd.*;

public class App {
    static void load(long token) { System.out.println("token " + token); }
    static void readme() throws Exception { $(example README.md)
    }
    static void manual() throws Exception { $(example docs/java.md)
    }
    public static void main(String[] args) throws Exception { readme(); manual(); }
}
END

if [ "$source" = jar ]; then
    jar=$folder/lockd.jar
    cp "$top/build/lockd.jar" "$jar"
    exec java -XX:TieredStopAtLevel=1 -cp "$jar" app/src/main/java/App.java
fi

# A repository of the files as they are now, committed or not.
mkdir -p origin/client
cp -R "$top/client/java" origin/client
git -C origin init --quiet
git -C origin add .
git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet --message test
git clone --quiet "file://$folder/origin" clone
maven -f clone/client/java install
rm -rf origin clone

cat >app/pom.xml <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>app</groupId><artifactId>app</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies>
    <dependency><groupId>lockd</groupId><artifactId>lockd</artifactId><version>$version</version></dependency>
  </dependencies>
</project>
END
maven -f app org.apache.maven.plugins:maven-compiler-plugin:3.10.1:compile
exec java -XX:TieredStopAtLevel=1 -cp "app/target/classes:repository/lockd/lockd/$version/lockd-$version.jar" App
