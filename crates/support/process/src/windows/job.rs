//! A set of processes that none can leave, and that Windows kills when the host's handle on it closes.
#![expect(unsafe_code)]

use std::io::{self, ErrorKind};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{OpenThread, ResumeThread, THREAD_SUSPEND_RESUME};

/// What can be limited, by its name on Unix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// The memory of each process.
    Data,
    /// The size of a file. Windows has no such limit, so a program with one does not start.
    Fsize,
    /// The number of processes.
    Nproc,
}

pub(super) struct Job(OwnedHandle);

impl Job {
    pub(super) fn new(limits: &[(Resource, u64)]) -> io::Result<Self> {
        let mut all = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        let basic = &mut all.BasicLimitInformation;
        basic.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        for &(resource, limit) in limits {
            match resource {
                Resource::Data => {
                    basic.LimitFlags |= JOB_OBJECT_LIMIT_PROCESS_MEMORY;
                    all.ProcessMemoryLimit = limit.try_into().unwrap_or(usize::MAX);
                }
                Resource::Nproc => {
                    basic.LimitFlags |= JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
                    basic.ActiveProcessLimit = limit.try_into().unwrap_or(u32::MAX);
                }
                Resource::Fsize => {
                    let message = "Windows cannot limit the size of files; remove that limit";
                    return Err(io::Error::new(ErrorKind::Unsupported, message));
                }
            }
        }
        // SAFETY: the handle is new, and the size is that of the structure.
        unsafe {
            let job = own(CreateJobObjectW(null(), null()))?;
            let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&all) as u32);
            check(SetInformationJobObject(job.as_raw_handle(), class, (&raw const all).cast(), size))?;
            Ok(Self(job))
        }
    }

    /// Takes in a suspended process, and lets it run.
    pub(super) fn adopt(&self, process: &std::process::Child) -> io::Result<()> {
        let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        // SAFETY: each handle is open or new, and `entry` states its own size.
        unsafe {
            check(AssignProcessToJobObject(self.0.as_raw_handle(), process.as_raw_handle()))?;
            // The standard library does not give out the process's first thread.
            let threads = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
            check(Thread32First(threads.as_raw_handle(), &raw mut entry))?;
            while entry.th32OwnerProcessID != process.id() {
                check(Thread32Next(threads.as_raw_handle(), &raw mut entry))?;
            }
            let thread = own(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
            check((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
        }
    }

    pub(super) fn terminate(&self, code: u32) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), code) };
    }

    pub(super) fn is_empty(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        // SAFETY: the handle is open, and the size is that of the structure.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                class,
                (&raw mut counts).cast(),
                size,
                null_mut(),
            )
        };
        counts.ActiveProcesses == 0
    }
}

/// # Safety
/// `handle` is what a call has just returned, and has no other owner.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is valid, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
