; The Windows installer: the command line and the tray, for one user. /S is silent, and /D= names the folder.
; `packaging/release bundle` defines VERSION, CLI, TRAY and OUT.
Target amd64-unicode
RequestExecutionLevel user
ManifestDPIAware true
Name "Hermes Relay"
OutFile "${OUT}"
InstallDir "$PROFILE\.hermes\bin"

!define ENTRY "Software\Microsoft\Windows\CurrentVersion\Uninstall\HermesRelayClient"
!define UNINSTALLER "$INSTDIR\uninstall-hermes-relay.exe"
!define SHORTCUT "$SMPROGRAMS\Hermes Relay.lnk"
InstallDirRegKey HKCU "${ENTRY}" InstallLocation

!include LogicLib.nsh
!include MUI2.nsh
!define MUI_COMPONENTSPAGE_NODESC
!define MUI_FINISHPAGE_RUN "$INSTDIR\hermes-relay-tray.exe"
!define MUI_FINISHPAGE_RUN_PARAMETERS --show
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Fail MESSAGE
    SetErrorLevel 1
    Abort "${MESSAGE}"
!macroend

; A running program can be renamed, though not replaced, so an update stops no work.
!macro Swap NAME
    GetTempFileName $0 "$INSTDIR"
    Delete $0
    StrCpy $0 "$0.hermes-relay.old"
    Rename "$INSTDIR\${NAME}.exe" $0
    ClearErrors
    Rename "$INSTDIR\${NAME}.new" "$INSTDIR\${NAME}.exe"
    ${If} ${Errors}
        Rename $0 "$INSTDIR\${NAME}.exe"
        !insertmacro Fail "Cannot replace $INSTDIR\${NAME}.exe"
    ${EndIf}
!macroend

!macro Setup WORDS
    nsExec::ExecToLog '"$INSTDIR\hermes-relay.exe" setup ${WORDS}'
    Pop $0
    ${If} $0 != 0
        !insertmacro Fail "hermes-relay setup ${WORDS} failed"
    ${EndIf}
!macroend

Section "Command line and tray"
    SectionIn RO
    ClearErrors
    SetOutPath "$INSTDIR"
    File /oname=hermes-relay.new "${CLI}"
    File /oname=hermes-relay-tray.new "${TRAY}"
    WriteUninstaller "${UNINSTALLER}"
    ${If} ${Errors}
        !insertmacro Fail "Cannot write in $INSTDIR"
    ${EndIf}
    !insertmacro Swap hermes-relay
    !insertmacro Swap hermes-relay-tray

    CreateShortcut "${SHORTCUT}" "$INSTDIR\hermes-relay-tray.exe" --show
    WriteRegStr HKCU "${ENTRY}" DisplayName "Hermes Relay"
    WriteRegStr HKCU "${ENTRY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${ENTRY}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${ENTRY}" UninstallString '"${UNINSTALLER}"'
    WriteRegStr HKCU "${ENTRY}" QuietUninstallString '"${UNINSTALLER}" /S'
    WriteRegDWORD HKCU "${ENTRY}" NoModify 1
    WriteRegDWORD HKCU "${ENTRY}" NoRepair 1
    ; The program edits the PATH, because NSIS would cut it at 1,024 characters.
    !insertmacro Setup installed
    Delete "$INSTDIR\*.hermes-relay.old"
SectionEnd

; Unless it is ticked, an earlier choice stands.
Section /o "Start the tray at sign-in"
    !insertmacro Setup tray-at-sign-in
SectionEnd

Section Uninstall
    ${If} ${FileExists} "$INSTDIR\hermes-relay.exe"
        !insertmacro Setup removing
    ${EndIf}
    Delete "$INSTDIR\hermes-relay.exe"
    Delete "$INSTDIR\hermes-relay-tray.exe"
    Delete "$INSTDIR\*.hermes-relay.old"
    ; `update` runs the installer from here, and cannot wait to delete it.
    Delete "$INSTDIR\hermes-relay-windows-x64-setup.exe"
    ${If} ${FileExists} "$INSTDIR\hermes-relay.exe"
    ${OrIf} ${FileExists} "$INSTDIR\hermes-relay-tray.exe"
        !insertmacro Fail "Hermes Relay is still running. Close it, and uninstall again."
    ${EndIf}
    ; The alias goes only if it is the line that hermes-alias.ps1 writes.
    ClearErrors
    FileOpen $0 "$INSTDIR\hermes.cmd" r
    ${IfNot} ${Errors}
        FileRead $0 $1
        FileClose $0
        ${If} $1 == '@"%~dp0hermes-relay.exe" %*$\r$\n'
            Delete "$INSTDIR\hermes.cmd"
        ${EndIf}
    ${EndIf}
    Delete "${SHORTCUT}"
    Delete "${UNINSTALLER}"
    DeleteRegKey HKCU "${ENTRY}"
    RMDir "$INSTDIR"
SectionEnd
