//! The keys in results that are saltmarsh's own words.
//!
//! Results mix these with keys that are data, such as paths. Ours are the same whatever the
//! secrets are, so they give none away, and masking one would only break a script that reads it.

/// Their values are never secret either.
const STATUSES: [&str; 2] = ["pid", "retcode"];

const NAMES: &str = "address,backup,boot,branch,certificate,chain,claims,cluster,cmd,comment,\
    contents,cordoned,date,deleted keys,diff,directory,enable,enabled,error,evicted,expire,extracted_files,\
    forced update,founder,fullname,gid,group,groups,hidden,hold,home,homeDoesNotExist,host,inactdays,key,\
    known after,learner,link,local branch,locale,maxdays,member,members,mindays,mode,mount,name,new,\
    old,overwritten,passwd,path,priority,promoted,reboot,record,recursion,remount,removed,repo,result,ret,\
    revision,root,routes,saved,service,set aside,shell,size,snapshot,source,stderr,stdout,stopped,\
    target,testing,timezone,touched,type,uid,umount,updated ownership,user,value,version,warndays";

pub fn is_status(key: &str) -> bool {
    STATUSES.contains(&key)
}

pub fn is_ours(key: &str) -> bool {
    is_status(key) || NAMES.split(',').any(|name| name == key)
}
