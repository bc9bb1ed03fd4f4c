//! Runs `kb` on a pseudo-terminal, for what it only does with a person there.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::harness::{Running, eventually};

pub struct Terminal {
    program: Running,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen `expect` has passed.
    read: usize,
}

impl Terminal {
    pub fn run(mut command: Command) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let mut size = libc::winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and the two descriptors are new and owned here.
        let (keyboard, device) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size), 0);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        command.stdin(device.try_clone().unwrap()).stdout(device.try_clone().unwrap()).stderr(device);
        // SAFETY: both calls are safe between fork and exec. They make Ctrl-C reach the program.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let program = Running(command.env("TERM", "xterm").env("NO_COLOR", "1").spawn().unwrap());

        let screen = Arc::new(Mutex::new(Vec::new()));
        let (mut output, shared) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { program, keyboard, screen, read: 0 }
    }

    /// Waits for `text` to appear after all that was expected before. The limit only ends a failing test.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let started = Instant::now();
        loop {
            let screen = self.screen.lock().unwrap().clone();
            if let Some(at) =
                screen[self.read..].windows(text.len()).position(|shown| shown == text.as_bytes())
            {
                self.read += at + text.len();
                return self;
            }
            assert!(
                started.elapsed().as_secs() < 90,
                "no {text:?} in:\n{}",
                String::from_utf8_lossy(&screen)
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn exit_status(&mut self) -> i32 {
        eventually(|| self.program.0.try_wait().unwrap().is_some());
        self.program.0.wait().unwrap().code().unwrap()
    }
}
