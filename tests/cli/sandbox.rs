//! A temporary folder to run commands in, and what they gave.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the folder `shop`. Its table `sales` has the ids 1 to 200, each with `store = id % 4`
    /// and `amount = id`. Its table `stores` names the stores 0 to 2.
    pub fn with_shop() -> Self {
        let sandbox = Self::new();
        let sales: String = (1..=200).map(|id| format!("{id},{},{id}\n", id % 4)).collect();
        sandbox.write("shop/sales.csv", format!("id,store,amount\n{sales}"));
        sandbox.write("shop/stores.csv", "id,name\n0,Oslo\n1,Lima\n2,Pune\n");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `exchequer` with these arguments, quoted as for a shell, and with a cache of its own.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_exchequer"));
        command.args(shlex::split(arguments).expect("balanced quotes"));
        command.current_dir(self.0.path()).env("EXCHEQUER_CACHE", self.path(".cache"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The standard output of a shell script that must succeed, with `exchequer` on its path.
    #[cfg(unix)]
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let function = r#"exchequer() { "$0" "$@"; }"#;
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", &format!("{function}\n{script}")])
            .arg(env!("CARGO_BIN_EXE_exchequer"))
            .current_dir(self.0.path())
            .env("EXCHEQUER_CACHE", self.path(".cache"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.feed(arguments, "")
    }

    /// Runs a command that reads standard input.
    pub fn feed(&self, arguments: &str, input: &str) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code();
        Outcome { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, Some(0), "{arguments}\n{}", outcome.stderr);
        outcome.stdout
    }

    /// The output of a command that must succeed, with `--format json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        parse(&self.ok(&format!("{arguments} --format json")))
    }

    /// Runs a command that must end with this status, and with `message` on standard error.
    #[track_caller]
    pub fn fails(&self, status: i32, arguments: &str, message: &str) -> Outcome {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, Some(status), "{arguments}\n{}", outcome.stderr);
        assert_has(&outcome.stderr, message);
        assert!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);
        outcome
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error} in:\n{json}"))
}

#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().expect("an array")
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Every node of a plan in JSON, fragment by fragment, each before its inputs.
pub fn nodes(plan: &Value) -> Vec<&Value> {
    fn below(node: &Value) -> Vec<&Value> {
        [node].into_iter().chain(items(&node["inputs"]).iter().flat_map(below)).collect()
    }
    items(&plan["fragments"]).iter().flat_map(|fragment| below(&fragment["root"])).collect()
}

/// Those nodes in words, such as `remote hash`, `partial aggregate` and `scan`.
pub fn operators(plan: &Value) -> Vec<String> {
    let words = nodes(plan).into_iter().map(|node| {
        let fields = if node["op"] == "exchange" { ["scope", "kind"] } else { ["step", "op"] };
        fields.iter().filter_map(|field| node[field].as_str()).collect::<Vec<_>>().join(" ")
    });
    words.collect()
}

/// How many of [`operators`] are this one.
pub fn count(plan: &Value, operator: &str) -> usize {
    operators(plan).iter().filter(|found| *found == operator).count()
}
