# Installs or removes hermes-relay, or its `hermes` alias. A release publishes this file three times, as
# install.ps1, uninstall.ps1 and hermes-alias.ps1, with the first three settings filled in.
# In a checkout: ./setup.ps1 install | uninstall [--purge] [--service] | alias [enable|disable|status]
#
# It is one block that throws and never exits, because `iex` runs it inside the user's own session.
& {
    param([string[]] $Words)

    [string] $action = ''
    [string] $default_repository = ''
    [string] $public_key = ''

    Set-StrictMode -Version 3
    $ErrorActionPreference = 'Stop'
    # Windows PowerShell downloads many times slower while it draws progress.
    $ProgressPreference = 'SilentlyContinue'

    [string] $state = Join-Path $HOME '.hermes'
    [string] $folder = if ($env:HERMES_RELAY_INSTALL_DIR) { $env:HERMES_RELAY_INSTALL_DIR } else { Join-Path $state 'bin' }
    [string] $program = Join-Path $folder 'hermes-relay.exe'
    [string] $shim = Join-Path $folder 'hermes.cmd'

    function Install-Release([string[]] $Extra) {
        if ($Extra) { throw "install takes no arguments, and got: $Extra. Its settings are HERMES_RELAY_* variables." }
        [string] $surface = if ($env:HERMES_RELAY_INSTALL_SURFACE) { $env:HERMES_RELAY_INSTALL_SURFACE } else { 'tray' }
        if ($surface -notin 'tray', 'cli') { throw 'HERMES_RELAY_INSTALL_SURFACE must be tray or cli.' }
        [string] $alias = $env:HERMES_RELAY_HERMES_ALIAS
        if ($alias -notin '', 'enable', 'disable') { throw 'HERMES_RELAY_HERMES_ALIAS must be enable or disable.' }
        [string] $repository = if ($env:HERMES_RELAY_REPO) { $env:HERMES_RELAY_REPO } else { $default_repository }
        if (-not $repository) { throw 'This script names no release repository. Set HERMES_RELAY_REPO to owner/name.' }
        [string] $server = $env:HERMES_RELAY_RELEASE_SERVER
        [string] $site = if ($server) { $server } else { 'https://github.com' }
        [string] $api = if ($server) { "$server/api/v3" } else { 'https://api.github.com' }
        [string] $tag = $env:HERMES_RELAY_VERSION
        if ($tag -in '', 'latest') { $tag = Find-LatestTag "$api/repos/$repository" }
        [string] $asset = if ($surface -eq 'cli') { 'hermes-relay-win-x64.exe' } else { 'hermes-relay-windows-x64-setup.exe' }

        Write-Output "Installing $tag from $repository"
        [string] $work = Join-Path $folder ".install.$([guid]::NewGuid())"
        $null = [IO.Directory]::CreateDirectory($work)
        try {
            foreach ($name in 'SHA256SUMS.txt', 'SHA256SUMS.txt.minisig', $asset) {
                [string] $url = "$site/$repository/releases/download/$tag/$name"
                try { [IO.File]::WriteAllBytes((Join-Path $work $name), (Invoke-WebRequest -UseBasicParsing $url).RawContentStream.ToArray()) }
                catch { throw "Cannot download ${url}: $($_.Exception.Message) Nothing was changed." }
            }
            Confirm-Download $work $asset $tag ($repository -eq $default_repository)
            if ($surface -eq 'cli') { Install-Program (Join-Path $work $asset) } else { Invoke-Bundle (Join-Path $work $asset) }
        } finally {
            Remove-Item -LiteralPath $work -Recurse -Force
        }
        Write-Output "Installed $program"
        if ($alias) { Edit-Alias $alias }
        Write-Output "If Windows refuses to run it: Unblock-File '$program'" 'Try it in a new terminal: hermes-relay demo'
    }

    function Find-LatestTag([string] $Repository) {
        [string[]] $tags = @()
        foreach ($page in 1..50) {
            [object[]] $releases = Invoke-RestMethod "$Repository/releases?per_page=100&page=$page"
            $tags += @($releases | ForEach-Object { $_.tag_name })
            if ($releases.Count -lt 100) { break }
        }
        foreach ($prefix in 'desktop-v', 'cli-v') {
            [string[]] $keyed = @($tags | ForEach-Object { Get-SortKey $prefix $_ })
            [Array]::Sort($keyed, [StringComparer]::Ordinal)
            if ($keyed) { return $keyed[-1].Split(' ')[1] }
        }
        throw 'That repository has no release of this client.'
    }

    # A key that sorts as SemVer does, and then the tag. Windows PowerShell has no type for it.
    function Get-SortKey([string] $Prefix, [string] $Tag) {
        if ($Tag -cnotmatch "^$Prefix(\d{1,10})\.(\d{1,10})\.(\d{1,10})(?:-([0-9A-Za-z.-]+))?$") { return }
        [string] $key = -join ($Matches[1..3] | ForEach-Object { $_.PadLeft(10, '0') })
        [string] $pre = $Matches[4]
        if (-not $pre) { return "${key}1 $Tag" }
        [string[]] $parts = $pre.Split('.') | ForEach-Object { if ($_ -match '^\d+$') { '0' + $_.PadLeft(10, '0') } else { "1$_" } }
        "${key}0!$($parts -join '!') $Tag"
    }

    function Confirm-Download([string] $Work, [string] $Asset, [string] $Tag, [bool] $IsOurs) {
        [string] $sums = Join-Path $Work 'SHA256SUMS.txt'
        if ((Get-Content -LiteralPath "$sums.minisig") -cnotcontains "trusted comment: hermes-relay $Tag") {
            throw "The signature is not for $Tag of this client. Nothing was changed."
        }
        if ($public_key -and $IsOurs -and (Get-Command minisign -ErrorAction Ignore)) {
            minisign -Vqm $sums -P $public_key
            if ($LASTEXITCODE) { throw 'The signature is wrong. Nothing was changed.' }
            Write-Output 'The signature is good'
        } else {
            Write-Output "The signature was not checked: that needs minisign, and this script's own repository"
        }
        [string] $actual = (Get-FileHash -LiteralPath (Join-Path $Work $Asset) -Algorithm SHA256).Hash
        if (-not (@(Get-Content -LiteralPath $sums) -match "^$actual +\*?$([regex]::Escape($Asset))\s*$")) {
            throw "$Asset does not match SHA256SUMS.txt. Nothing was changed. Try again; the download may be damaged."
        }
        Write-Output 'The checksum is good'
    }

    # A running program can be renamed, though not replaced.
    function Install-Program([string] $Verified) {
        [string] $old = Join-Path $folder "$([guid]::NewGuid()).hermes-relay.old"
        if (Test-Path -LiteralPath $program) { [IO.File]::Move($program, $old) }
        try { [IO.File]::Move($Verified, $program) }
        catch { if (Test-Path -LiteralPath $old) { [IO.File]::Move($old, $program) }; throw }
        Remove-OldProgram
        if ($env:OS -ne 'Windows_NT') { return }
        & $program setup installed
        if ($LASTEXITCODE) { throw "$program is installed, but could not be added to the PATH." }
    }

    function Remove-OldProgram {
        Get-ChildItem -LiteralPath $folder -Filter '*.hermes-relay.old' -ErrorAction Ignore | Remove-Item -ErrorAction Ignore
    }

    function Invoke-Bundle([string] $Verified) {
        [string] $silent = if ($env:HERMES_RELAY_TRAY_SILENT -eq '1') { '/S ' } else { '' }
        # NSIS wants /D last and unquoted. -Wait would also wait for the tray that it starts.
        [Diagnostics.Process] $setup = Start-Process $Verified "$silent/D=$folder" -PassThru
        $setup.WaitForExit()
        if ($setup.ExitCode) { throw "The installer was cancelled or failed (status $($setup.ExitCode))." }
    }

    function Uninstall-Release([string[]] $Flags) {
        [bool] $purge = $env:HERMES_RELAY_UNINSTALL_PURGE -in '1', 'true', 'yes'
        [bool] $service = $env:HERMES_RELAY_UNINSTALL_SERVICE -in '1', 'true', 'yes'
        foreach ($flag in $Flags) {
            switch ($flag.TrimStart('-')) {
                'purge' { $purge = $true }
                'service' { $service = $true }
                default { throw "Unknown option: $flag. The options are --purge and --service." }
            }
        }
        [bool] $wasThere = Test-Path -LiteralPath $program
        [string] $uninstaller = Join-Path $folder 'uninstall-hermes-relay.exe'
        if (Test-Path -LiteralPath $uninstaller) {
            # With _?= it runs in place, so that it can be waited for, and leaves itself behind.
            [Diagnostics.Process] $removal = Start-Process $uninstaller "/S _?=$folder" -Wait -PassThru
            if ($removal.ExitCode) { throw "$uninstaller failed (status $($removal.ExitCode)). Close Hermes Relay, and try again." }
            Remove-Item -LiteralPath $uninstaller
        }
        if (Test-Path -LiteralPath $program) {
            # The TypeScript client has the same name, and would send any words but `help` to the agent.
            [string[]] $help = try { & $program help setup } catch { Write-Warning "$program does not run." }
            if (@($help) -match 'removing') {
                & $program setup removing
                if ($LASTEXITCODE) { throw 'Nothing was removed.' }
            }
            Remove-Item -LiteralPath $program
        }
        Remove-OldProgram
        if ((Get-AliasState) -eq 'enabled') { Edit-Alias 'disable' }
        Write-Output $(if ($wasThere) { "Removed $program" } else { "There is no $program" })

        if ($purge) {
            [string] $own = Join-Path $state 'relay-client'
            foreach ($file in (Join-Path $state 'remote-sessions.json'), (Join-Path $own 'refresh-tokens.json')) {
                # The client writes through a link, so the credentials may be at its far end.
                if ([IO.File]::Exists($file)) { [IO.File]::WriteAllText($file, ''); [IO.File]::Delete($file) }
                # A write that was cut short leaves a copy: ours ends in .tmp, and the TypeScript client's goes on after that.
                [string] $name = Split-Path $file -Leaf
                Get-ChildItem -LiteralPath (Split-Path $file) -ErrorAction Ignore |
                    Where-Object { $_.Name -like "$name.*.tmp" -or $_.Name -like "$name.tmp-*" } | Remove-Item
            }
            Get-ChildItem -LiteralPath (Join-Path $own 'seats') -Filter '*.json*' -ErrorAction Ignore | Remove-Item
            Write-Output 'Removed every pairing. That also signs out the other Hermes-Relay tools that shared them.'
            Write-Output 'Each relay lists this device until its session expires or is revoked there.'
        } else {
            Write-Output "Your pairings are kept in $state. To remove them too, use --purge."
        }
        if ($service) { Write-Output 'To remove a service that you made by hand: sc.exe delete NAME, or Unregister-ScheduledTask NAME' }
    }

    function Get-AliasState {
        if (-not (Test-Path -LiteralPath $shim)) { return 'disabled' }
        if (Select-String -LiteralPath $shim -SimpleMatch 'hermes-relay.exe' -Quiet) { 'enabled' } else { 'foreign' }
    }

    function Edit-Alias([string] $Mode) {
        if ($Mode -notin 'enable', 'disable', 'status') { throw "Unknown mode: $Mode. The modes are enable, disable and status." }
        switch ("${Mode}:$(Get-AliasState)") {
            'enable:foreign' { throw "$shim is another program, and was left alone. Use the name hermes-relay." }
            'enable:disabled' {
                if (-not (Test-Path -LiteralPath $program)) { throw "There is no $program. Install it first, or set HERMES_RELAY_INSTALL_DIR." }
                [object] $other = Get-Command hermes -ErrorAction Ignore
                if ($other) { Write-Output "There is another hermes at $($other.Source). The one that is first on your PATH will run." }
                [IO.File]::WriteAllText($shim, "@`"%~dp0hermes-relay.exe`" %*`r`n")
            }
            'disable:enabled' { Remove-Item -LiteralPath $shim }
        }
        [string] $now = Get-AliasState
        Write-Output $(if ($now -eq 'foreign') { "$shim is another program, and was left alone" } else { "The hermes alias is $now" })
    }

    [string[]] $rest = @($Words | Where-Object { $_ })
    if (-not $action -and $rest) { $action = $rest[0]; $rest = @($rest | Select-Object -Skip 1) }
    switch ($action) {
        'install' { Install-Release $rest }
        'uninstall' { Uninstall-Release $rest }
        'alias' { Edit-Alias @(@($rest) + $env:HERMES_RELAY_HERMES_ALIAS + 'status' | Where-Object { $_ })[0] }
        default { throw 'Say what to do: install, uninstall or alias.' }
    }
} $args
